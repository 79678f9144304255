"""From all the rows of one week to the posts that are searched and scored."""

import polars as pl

from tagdrift.posts.hashtags import cleaned_texts, has_word, with_keys
from tagdrift.posts.identity import is_repeat
from tagdrift.posts.options import FilterOptions
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import CANONICAL_ORDER


def filter_week(
    rows: pl.DataFrame, options: FilterOptions, zone: str = "UTC"
) -> tuple[pl.DataFrame, dict[str, int]]:
    """The posts kept, in canonical order, and how many rows were dropped for each reason.

    Their `text` has lost its hashtags and links, and `written` has not.
    """
    dropped: dict[str, int] = {}

    def keep(posts: pl.DataFrame, condition: pl.Expr | pl.Series, reason: Reason) -> pl.DataFrame:
        kept = posts.filter(condition)
        if kept.height < posts.height:
            dropped[reason] = posts.height - kept.height
        return kept

    text = pl.col("text")
    # A sort copies every column that it goes by, and distinct ids leave no tie to break.
    order = CANONICAL_ORDER[:2] if rows["id"].n_unique() == rows.height else CANONICAL_ORDER
    posts = rows.with_columns(cleaned_texts(rows), written=text).sort(order)
    posts = keep(posts, has_word(text), Reason.NO_WORDS)
    posts = keep(posts, ~is_repeat(posts, zone), Reason.DUPLICATE_ID)
    posts = keep(posts, text.is_first_distinct(), Reason.DUPLICATE_TEXT)
    # A source's rows are read once, and may have been keyed by an earlier rule.
    posts = _with_top_hashtags(with_keys(posts), options.top_hashtags)
    return keep(posts, pl.col("hashtags").list.len() > 0, Reason.RARE_HASHTAGS), dropped


def _with_top_hashtags(posts: pl.DataFrame, limit: int) -> pl.DataFrame:
    uses = posts["hashtags"].explode().value_counts()
    if uses.height <= limit:
        return posts
    top = uses.sort("count", "hashtags", descending=[True, False])["hashtags"].head(limit)
    places = pl.col("hashtags").list.eval(pl.element().is_in(top.implode()).arg_true())
    return posts.with_columns(pl.col("hashtags", "spellings").list.gather(places))
