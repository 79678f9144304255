"""Posts that an app sends: each is checked, and saved to a spool unless it has come before."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import accumulate
from typing import Self

import msgspec
import polars as pl

from tagdrift.digests import digest
from tagdrift.encoders.interface import Encoder
from tagdrift.ledger.entries import read_ledger
from tagdrift.pipeline.intake.manifest import Hydrated, hashtag_rule
from tagdrift.pipeline.intake.sent_posts import checked, rows_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.manifests import MARKS, POSTED, SPOOL, Spool, spool_of
from tagdrift.platforms.spool import SPOOLED, spooled, with_vectors
from tagdrift.posts.identity import IDENTIFYING, is_repeat
from tagdrift.posts.reasons import Reason, is_bad_row
from tagdrift.posts.rules import HashtagRule
from tagdrift.posts.schema import first_reason, week_of
from tagdrift.storage.manifest import HYDRATE, Parts
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.tables import scan_files, scan_parts
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

_WEEKS_RECALLED = 2  # a post that is sent again with no time gets a later one


@dataclass(frozen=True, slots=True)
class DroppedPost:
    index: int  # its place in the list that was sent, from 0
    reason: str
    detail: str | None = None  # what is wrong with a `malformed` one


@dataclass(frozen=True, slots=True)
class Added:
    kept: int
    dropped: dict[str, int]
    dropped_posts: list[DroppedPost]

    @classmethod
    def of(cls, sent: int, dropped: list[DroppedPost]) -> Self:
        counts = Counter(post.reason for post in dropped)
        return cls(sent - len(dropped), dict(counts.most_common()), dropped)

    @classmethod
    def of_parts(cls, parts: Iterable[Self]) -> Self:
        sent, dropped = 0, list[DroppedPost]()
        for part in parts:
            dropped += (replace(post, index=sent + post.index) for post in part.dropped_posts)
            sent += part.kept + len(part.dropped_posts)
        return cls.of(sent, dropped)


def save_posts(
    workspace: Workspace,
    lists: Sequence[Sequence[object]],
    encoder: Encoder | None = None,
    rule: HashtagRule | None = None,
) -> list[Added]:
    """Several callers' posts in one write, which is on disk when this returns.

    A caller that knows the workspace's `rule` spares a look at every source's manifest.
    """
    options = workspace.settings.read
    rule = options.rule or rule or hashtag_rule(WorkspaceState(workspace).hydrated.values())
    key, now = workspace.identity.key, datetime.now(UTC).isoformat()
    read = [checked(post, key) for posts in lists for post in posts]
    raw = [msgspec.structs.replace(each.raw, time=each.raw.time or now, rule=rule) for each in read]
    rows = rows_of(raw, options).with_columns(
        is_timed=pl.Series([bool(each.raw.time) for each in read], dtype=pl.Boolean),
        mark=pl.Series([each.mark for each in read], dtype=pl.UInt64),
    )
    rows = _save(workspace, with_vectors(rows, encoder))
    reasons, ends = rows["dropped"].to_list(), list(accumulate(map(len, lists)))
    return [
        _outcome(reasons[start:end], (each.problem for each in read[start:end]))
        for start, end in zip([0, *ends], ends, strict=False)
    ]


def _save(workspace: Workspace, rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the rows with their final reasons. One that came before is not counted again."""
    store, is_kept, is_again = workspace.posted(), pl.col("dropped").is_null(), pl.col("is_again")
    with store.writing() as writer:
        spool, state = spool_of(workspace, POSTED), WorkspaceState(workspace)
        weeks = rows.filter(is_kept).select(week_of().unique()).to_series()
        is_pruned = week_of().is_in([week for week in weeks if state.pruned(Week(week))])
        # Under the lock, so that no erasure falls in between.
        rows = (
            read_ledger(workspace)
            .flag_erased(rows)
            .with_columns(dropped=pl.coalesce("dropped", first_reason({Reason.PRUNED: is_pruned})))
            .with_columns(mark=pl.when(~is_kept).then("mark"))
        )
        rows = rows.with_columns(is_again=_came_before(workspace, spool, rows))
        is_bad = is_bad_row(pl.col("dropped"))
        new = rows.filter(~is_again).with_columns(pl.when(~is_bad).then("created_at"))
        if new.height:
            writer.publish(SPOOL, spooled(writer, spool, new))
    repeated = first_reason({Reason.DUPLICATE_ID: is_again})
    return rows.with_columns(dropped=pl.coalesce("dropped", repeated))


@retry_on_swap
def _came_before(workspace: Workspace, spool: Spool, rows: pl.DataFrame) -> pl.Series:
    store, is_kept = workspace.posted(), rows["dropped"].is_null()
    waiting, found = scan_parts(store, spool, SPOOLED), pl.repeat(False, rows.height, eager=True)
    if not is_kept.all():
        merged = scan_parts(store, store.read(MARKS, Parts) or Parts(), rows[["mark"]].schema)
        marks = pl.concat([waiting.select("mark"), merged])
        known = marks.filter(pl.col("mark").is_in(rows["mark"].implode())).collect()
        found = rows["mark"].is_in(known["mark"].implode()).fill_null(False)
    return found.scatter(is_kept.arg_true(), _are_repeats(workspace, waiting, rows.filter(is_kept)))


def _are_repeats(workspace: Workspace, waiting: pl.LazyFrame, posts: pl.DataFrame) -> pl.Series:
    """By the rules of files. But a post that came with no time has only its id to go by."""
    source, stored = workspace.source(digest(POSTED)), [waiting.select(IDENTIFYING)]
    if merged := source.read(HYDRATE, Hydrated):
        near = {*posts.select(week_of()).to_series(), *list(merged.kept)[-_WEEKS_RECALLED:]}
        weeks = near.intersection(merged.kept)
        stored += (scan_files(source.path(merged, week)).select(IDENTIFYING) for week in weeks)
    earlier = pl.concat(stored).filter(pl.col("id").is_in(posts["id"].implode())).collect()
    together, new = pl.concat([earlier, posts.select(IDENTIFYING)]), slice(earlier.height, None)
    has_known_id = ~together["id"].is_first_distinct()[new]
    repeats = is_repeat(together, workspace.settings.read.timezone)[new]
    return repeats | (has_known_id & ~posts["is_timed"])


def _outcome(reasons: Sequence[str | None], details: Iterable[str | None]) -> Added:
    dropped = [
        DroppedPost(index, reason, detail)
        for index, (reason, detail) in enumerate(zip(reasons, details, strict=True))
        if reason
    ]
    return Added.of(len(reasons), dropped)
