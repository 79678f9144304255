"""What became of listed ids, as `tagdrift lookups` shows it."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial

import polars as pl

from tagdrift.ledger.entries import read_ledger
from tagdrift.pipeline.intake.id_lists import listed_ids
from tagdrift.pipeline.intake.lookup_plan import platform_of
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

    def read(group: str) -> pl.DataFrame | None:
        lists = WorkspaceState(workspace).hydrated
        found = (listed_ids(workspace.source(key), each, group) for key, each in lists.items())
        if not (frames := [ids for ids in found if ids is not None]):
            return None
        ids = (
            pl.concat(frames).with_columns(id="listed_id").drop_nulls("id").unique("id").sort("id")
        )
        rows = ids.select(COLUMNS).collect()
        return rows.filter(~read_ledger(workspace).erased.name(rows))  # one may still be waiting

    groups = {
        group for each in WorkspaceState(workspace).hydrated.values() for group in each.listed
    }
    for group in sorted(groups if weeks is None else groups.intersection(weeks)):
        if (rows := retry_on_swap(partial(read, group))()) is not None:
            yield group, rows


def count_outcomes(group: str, rows: pl.DataFrame) -> OutcomeCounts:
    counts = Counter(dict(rows["outcome"].value_counts().iter_rows()))
    week = None if group in PLATFORMS else Week(group)
    return OutcomeCounts(platform_of(group), week, *(counts[each] for each in Outcome))
