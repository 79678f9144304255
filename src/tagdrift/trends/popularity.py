"""How a week's hashtags differ from those of the weeks before it."""

import polars as pl

from tagdrift.posts.schema import who_wrote

# Trends leave the workspace. A hashtag that fewer people use could point to one of them.
AUTHORS_TO_NAME = 3
_LONGEST_NAME = 100


def turnover(posts: pl.DataFrame, earlier: pl.DataFrame) -> dict[str, int]:
    """Distinct hashtags that are `new` this week, `continuing`, and `gone`."""
    now, before = (set(week["hashtags"].explode().unique()) for week in (posts, earlier))
    return {"new": len(now - before), "continuing": len(now & before), "gone": len(before - now)}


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
