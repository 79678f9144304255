"""What streams say of earlier posts and of accounts: that they were deleted, hidden or edited."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
import polars as pl

from tagdrift.posts.schema import POST

DELETED = "deleted"
ACTIVE = "active"  # ends a suspension or a deactivation
WITHHELD = "withheld"
EDITED = "edited"

NOTICE = pl.Schema(
    {
        "id": pl.String(),  # null for what happened to a whole account
        "author_id": pl.String(),
        "status": pl.String(),
        "seen_at": POST["created_at"],
        "versions": pl.List(pl.String),  # every id of an edited post
    }
)


class Notice(msgspec.Struct, gc=False):
    status: str
    id: str | None = None
    author_id: str | None = None
    seen_at: datetime | None = None
    versions: Sequence[str] | None = None


def as_cell(notice: Notice | None) -> str | None:
    """Polars reads a column of JSON many times faster than a list of objects."""
    try:
        return msgspec.json.encode(notice).decode() if notice else None
    except UnicodeEncodeError:
        return None


def notices_in(raw_posts: pl.DataFrame) -> pl.DataFrame:
    if "notice" not in raw_posts or raw_posts["notice"].null_count() == raw_posts.height:
        return NOTICE.to_frame()
    fields = pl.Struct({**NOTICE, "seen_at": pl.String()})
    notices = raw_posts["notice"].drop_nulls().str.json_decode(fields).struct.unnest()
    moment = pl.col("seen_at").str.to_datetime("%+", time_unit="us", time_zone="UTC", strict=False)
    return notices.with_columns(moment)
