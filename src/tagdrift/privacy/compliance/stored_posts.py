"""The posts that a workspace stores, and whose they are. Hold the lock `sources` to read them."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

import polars as pl

from tagdrift.ledger.tombstones import timed_id
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.answer_cache import latest_answers
from tagdrift.posts.names import BLUESKY_ID, MASTODON_ID, is_issued
from tagdrift.posts.schema import POST
from tagdrift.sources.post_ids import snowflake_time
from tagdrift.storage.tables import scan_files
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

STORED_POST = pl.Schema({name: POST[name] for name in ("id", "author", "author_id", "created_at")})

_X_ID = r"^[0-9]{1,19}$"
_SNOWFLAKES_BEGAN = datetime(2010, 11, 5, tzinfo=UTC)
_TIME_ZONES = timedelta(days=2)  # a collector may have written its local time


def stored_posts(state: WorkspaceState, weeks: Iterable[Week] | None = None) -> pl.LazyFrame:
    """A `STORED_POST` row for each source that has a post."""
    paths = [
        state.workspace.source(key).path(manifest, week)
        for week in (state.weeks if weeks is None else weeks)
        for key, manifest in state.rows(week).items()
    ]
    return (
        scan_files(*paths).select(STORED_POST.names())
        if paths
        else pl.LazyFrame(schema=STORED_POST)
    )


def is_from(platform: str) -> pl.Expr:
    post_id, moment = pl.col("id"), pl.col("created_at")
    if platform != "x":
        return post_id.str.contains(BLUESKY_ID if platform == "bluesky" else MASTODON_ID)
    # Any table may number its rows, and X would call those ids deleted. Its own tell their time.
    is_on_time = (snowflake_time(post_id) - moment).abs() < _TIME_ZONES
    return post_id.str.contains(_X_ID) & is_on_time.fill_null(moment < _SNOWFLAKES_BEGAN)


def is_a_platforms() -> pl.Expr:
    """Whether a notice with a row's id is about it. X's ids were short until late in 2010."""
    return is_issued(pl.col("id")) | is_from("x")


def post_key() -> pl.Expr:
    """One name for each post: its id, with its time and account if that is no platform's."""
    own = pl.format("{} {}", timed_id(), pl.col("author_id").fill_null(""))
    return pl.when(is_a_platforms()).then("id").otherwise(own).alias("id")


def other_versions(workspace: Workspace, notices: pl.LazyFrame) -> pl.LazyFrame:
    """Each `id` of a post that was edited on X, beside each other `version` of it."""
    histories = [notices.select("versions").drop_nulls()]
    for group in set(workspace.lookup_groups()) - {"bluesky", "mastodon"}:
        answers = latest_answers(workspace, group).filter(pl.col("listed_id") != pl.col("id"))
        listed = answers.group_by("id").agg("listed_id")
        histories.append(listed.select(versions=pl.concat_list("listed_id", "id")))
    return (
        pl.concat(histories)
        .select(id="versions", version="versions")
        .explode("id")
        .explode("version")
        .filter(pl.col("id") != pl.col("version"))
        .filter(pl.all_horizontal(pl.all().str.contains(_X_ID)))
        .unique()
    )
