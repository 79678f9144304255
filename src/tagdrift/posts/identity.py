"""When two rows are one post.

An id that a platform issued settles it. Under any other id, their time must agree too, or else
their text and author. A bare date is no time: two exports of one day both have a row 1.
"""

import polars as pl

from tagdrift.posts.names import is_issued, plain_authors, plain_ids

# Rows are one post if they agree in all columns of either key.
BY_TIME = ["id", "second"]
BY_WORDING = ["id", "writer", "text"]

_ANY_TIME = -1


def identity_fields(rows: pl.DataFrame) -> pl.DataFrame:
    """What tells each row's post: its plain `id`, its `second`, its `writer` and its `text`."""
    return plain_authors(rows).select(
        id=plain_ids(rows["id"]),
        is_issued=is_issued(pl.lit(rows["id"])),
        second=rows["created_at"].dt.epoch("s"),
        writer=pl.coalesce("author_id", "author", pl.lit("")),
        text=rows["text"] if "text" in rows else pl.lit(None, pl.String),
    )


def is_bare_date(moments: pl.Series, zone: str) -> pl.Series:
    """Whether each is a midnight, in UTC or in the zone that files are read in."""
    local = moments.dt.convert_time_zone(zone)
    return (moments == moments.dt.truncate("1d")) | (local == local.dt.truncate("1d"))


def keys_of(rows: pl.DataFrame, zone: str) -> pl.DataFrame:
    """`identity_fields` to compare: an issued id holds at any time. Adds whether it `is_bare`."""
    return identity_fields(rows).with_columns(
        second=pl.when("is_issued").then(_ANY_TIME).otherwise("second"),
        is_bare=~pl.col("is_issued") & is_bare_date(rows["created_at"], zone),
    )


def is_repeat(rows: pl.DataFrame, zone: str) -> pl.Series:
    """Whether each row is the same post as one before it."""
    is_shared = plain_ids(rows["id"]).is_duplicated()
    if not is_shared.any():
        return is_shared
    by_time, by_wording = (~pl.struct(key).is_first_distinct() for key in (BY_TIME, BY_WORDING))
    keys = keys_of(rows.filter(is_shared), zone)
    repeats = keys.select((by_time & ~pl.col("is_bare")) | by_wording).to_series()
    return is_shared.clone().scatter(is_shared.arg_true(), repeats)
