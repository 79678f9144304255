"""What became of listed ids, as `tagdrift lookups` shows it."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import polars as pl

from tagdrift.ledger.entries import read_ledger
from tagdrift.pipeline.intake.id_lists.plan import platform_of
from tagdrift.pipeline.intake.id_lists.rows import scan_lists
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.answers import PLATFORMS, Outcome
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

COLUMNS = ["id", "platform", "week", "outcome", "reason", "tries", "tried_at"]


@dataclass(frozen=True)
class OutcomeCounts:
    platform: str
    week: Week | None  # None for ids that do not tell theirs
    found: int
    gone: int
    unavailable: int
    not_tried: int


def outcomes_by_group(
    workspace: Workspace, weeks: Collection[Week] | None = None
) -> Iterator[tuple[str, pl.DataFrame]]:
    """A row for each id, however many lists hold it. Pruned weeks have none."""
    lists = WorkspaceState(workspace).hydrated.values()
    groups = {group for manifest in lists for group in manifest.listed}
    for group in sorted(groups if weeks is None else groups.intersection(weeks)):
        if (rows := _outcomes(workspace, group)) is not None:
            yield group, rows


@retry_on_swap
def _outcomes(workspace: Workspace, group: str) -> pl.DataFrame | None:
    if not (frames := scan_lists(workspace, WorkspaceState(workspace).hydrated, group)):
        return None
    ids = pl.concat(frames).with_columns(id="listed_id").drop_nulls("id").unique("id").sort("id")
    rows = ids.select(COLUMNS).collect()
    return rows.filter(~read_ledger(workspace).erased.matches(rows))  # one may still be waiting


def count_outcomes(group: str, rows: pl.DataFrame) -> OutcomeCounts:
    counts = Counter(dict(rows["outcome"].value_counts().iter_rows()))
    week = None if group in PLATFORMS else Week(group)
    return OutcomeCounts(platform_of(group), week, *(counts[outcome] for outcome in Outcome))
