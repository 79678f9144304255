"""How a week's hashtags differ from those of the weeks before it."""

from dataclasses import dataclass

import polars as pl

from tagdrift.posts.schema import who_wrote

# Trends leave the workspace. A hashtag that fewer people use could point to one of them.
AUTHORS_TO_NAME = 3
_RISING = 15
_LONGEST_NAME = 100


@dataclass(frozen=True)
class Rising:
    hashtag: str
    share: float  # of this week's posts
    share_before: float


def turnover(posts: pl.DataFrame, earlier: pl.DataFrame) -> dict[str, int]:
    """Distinct hashtags that are `new` this week, `continuing`, and `gone`."""
    now, before = (set(week["hashtags"].explode().unique()) for week in (posts, earlier))
    return {"new": len(now - before), "continuing": len(now & before), "gone": len(before - now)}


def rising(posts: pl.DataFrame, earlier: pl.DataFrame) -> list[Rising]:
    """The hashtags whose share of posts grew most."""
    gain = pl.col("share") - pl.col("share_before")
    leaders = (
        _shares(posts)
        .filter(may_be_named("hashtag"))
        .join(_shares(earlier), on="hashtag", how="left", suffix="_before")
        .select("hashtag", "share", pl.col("share_before").fill_null(0))
        .filter(gain > 0)
        .sort(gain, "hashtag", descending=[True, False])
        .head(_RISING)
    )
    return [Rising(*row) for row in leaders.iter_rows()]


def most_used(posts: pl.DataFrame, count: int) -> list[str]:
    """The leading hashtags among those that may be named."""
    named = _shares(posts).filter(may_be_named("hashtag"))
    return named.sort("share", "hashtag", descending=[True, False])["hashtag"].head(count).to_list()


def may_be_named(column: str) -> pl.Expr:
    """Of rows that have their `authors`."""
    return pl.col("authors").ge(AUTHORS_TO_NAME) & pl.col(column).str.len_chars().le(_LONGEST_NAME)


def authors_behind() -> pl.Expr:
    """Of a group of posts. Posts stand in for authors only where no `author` is known."""
    author = pl.col("author")
    return pl.when(author.is_null().all()).then(pl.len()).otherwise(author.drop_nulls().n_unique())


def _shares(posts: pl.DataFrame) -> pl.DataFrame:
    uses = posts.select(author=who_wrote(), hashtag="hashtags").explode("hashtag")
    return uses.group_by("hashtag").agg(share=pl.len() / posts.height, authors=authors_behind())
