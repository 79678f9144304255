"""Weeks' states and scores, as frames."""

import polars as pl

from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import WeekStatus, week_statuses
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import parse_weeks

_STATUS = pl.Schema(
    dict.fromkeys(["week", "state", "next_stage"], pl.String())
    | dict.fromkeys(["rows_in", "posts", "hashtags", "bytes"], pl.Int64())
    | dict.fromkeys(["partial", "small"], pl.Boolean())
)
_SCORED = pl.Schema({"week": pl.String, "method": pl.String, "in_mean": pl.Boolean})


def status_frame(workspace: Workspace, weeks: str | None) -> pl.DataFrame:
    rows = [[getattr(status, name) for name in _STATUS] for status in _statuses(workspace, weeks)]
    return pl.DataFrame(rows, _STATUS, orient="row")


def scores_frame(workspace: Workspace, weeks: str | None) -> pl.DataFrame:
    rows = [
        {"week": status.week, "method": method, "in_mean": status.in_mean, **metrics}
        for status in _statuses(workspace, weeks)
        for method, metrics in status.scores.items()
    ]
    return pl.DataFrame(rows, infer_schema_length=None) if rows else _SCORED.to_frame()


def _statuses(workspace: Workspace, weeks: str | None) -> list[WeekStatus]:
    return week_statuses(WorkspaceState(workspace), None if weeks is None else parse_weeks(weeks))
