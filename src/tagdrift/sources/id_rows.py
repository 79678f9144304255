"""The rows of a list of ids: each id's platform and, where it tells one, its time."""

from collections.abc import Iterator
from datetime import UTC, datetime

import polars as pl

from tagdrift.posts.identity import BLUESKY_ID, MASTODON_ID, id_in_url
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import ROW, first_reason
from tagdrift.sources.contents import Contents
from tagdrift.sources.normalize import CLOCK_SKEW, check_ids, with_ids
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.post_ids import snowflake_time

_OF_A_ROW = {name: ROW[name] for name in ("id", "created_at", "line", "dropped")}
ID_ROW = pl.Schema({"platform": pl.String(), **_OF_A_ROW})

_SHAPES = {"x": r"^[1-9][0-9]{0,18}$", "bluesky": BLUESKY_ID, "mastodon": MASTODON_ID}


def id_rows(contents: Contents, options: ReadOptions) -> Iterator[pl.DataFrame]:
    post_id, moment = pl.col("id"), pl.col("created_at")
    # A bare number is X's, unless the URL beside it shows that it is a Mastodon server's,
    # or only the number of its row.
    linked = id_in_url(pl.col("url"))
    is_linked = linked.str.ends_with(post_id) | post_id.str.contains(r"^[0-9]{1,10}$")
    best_id = pl.coalesce(pl.when(is_linked).then(linked), post_id)
    platform = pl.coalesce(
        pl.when(post_id.str.contains(shape)).then(pl.lit(name)) for name, shape in _SHAPES.items()
    )
    is_future = moment > datetime.now(UTC) + CLOCK_SKEW
    reasons = {Reason.NO_ID: pl.col("platform").is_null(), Reason.FUTURE_DATE: is_future}
    dropped = pl.coalesce("dropped", first_reason(reasons))
    for raw_posts in map(with_ids, contents.raw_posts()):
        check_ids(raw_posts, contents.stream, options.round_ids)
        yield (
            raw_posts.with_columns(id=best_id)
            .with_columns(platform=platform, created_at=snowflake_time(post_id))
            .with_columns(
                id=pl.when(pl.col("platform").is_not_null()).then(post_id),
                created_at=pl.when(~is_future).then(moment),
                dropped=dropped,
            )
            .select(ID_ROW.names())
        )
