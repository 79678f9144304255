"""The table of weeks, and the summary that ends a build."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from statistics import fmean

from tagdrift.cli.output import (
    command_line,
    file_size,
    print_json,
    print_notice,
    print_table,
    printable,
)
from tagdrift.evaluation.options import HEADLINE, PROTOCOLS
from tagdrift.methods.options import KNN_DAILY
from tagdrift.pipeline.served_window import NO_MODEL, NothingBuilt, served_window
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import WeekStatus, percent, week_statuses
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

_WEEKS_SHOWN = 8


def print_summary(
    workspace: Workspace, weeks: list[Week] | None, as_json: bool, example: str = "Your text here"
) -> None:
    statuses = week_statuses(WorkspaceState(workspace), weeks)
    warn_if_no_model(workspace)
    if as_json:
        print_json(*statuses)
        return
    print_weeks(statuses, last=_WEEKS_SHOWN)
    print("\nNext:")
    for arguments in (
        ["suggest", example],
        ["status"],
        ["sql", "FROM hashtags WHERE rank = 1 ORDER BY week"],
        ["up"],
    ):
        print(" ", printable(command_line(workspace.root, *arguments)))


def print_weeks(statuses: Sequence[WeekStatus], last: int | None = None) -> None:
    """A row for each week, or for the `last` few, and then the mean of all that count."""
    methods = list(dict.fromkeys(method for status in statuses for method in status.scores))
    rows = list(_rows(statuses, methods))
    if last and len(rows) > last:
        rows[:-last] = [[f"({len(rows) - last} more)", *[""] * (len(methods) + 4)]]
    if methods:
        means = (percent(_mean(statuses, method)) for method in methods)
        rows.append(["mean", "", "", "", *means, ""])
    print_table(["week", "state", "rows in", "posts", *methods, "disk"], rows)
    if methods:
        print("Scores are recall@5 in percent, each week predicted from the weeks before it.")
    if any(status.small for status in statuses):
        print("Small weeks are searched, but count in no window, mean or retention.")
    if KNN_DAILY in methods:
        print(PROTOCOLS)


def warn_if_no_model(workspace: Workspace) -> None:
    with suppress(NothingBuilt):
        if served_window(workspace).lacks_model:
            print_notice(NO_MODEL)


def _rows(statuses: Sequence[WeekStatus], methods: list[str]) -> Iterator[list[str]]:
    # A run of weeks without a single row takes one line: one stray date can make hundreds.
    for is_gap, run in groupby(statuses, key=lambda week: not (week.rows_in or week.bytes)):
        weeks = list(run)
        for status in weeks[:1] if is_gap else weeks:
            yield [
                span([empty.week for empty in weeks]) if is_gap else status.week,
                status.label,
                f"{status.rows_in:,}",
                f"{status.posts:,}",
                *(percent(status.scores.get(method, {}).get(HEADLINE)) for method in methods),
                file_size(status.bytes),
            ]


def _mean(statuses: Sequence[WeekStatus], method: str) -> float | None:
    counted = (status.scores for status in statuses if status.in_mean)
    recalls = [scores[method][HEADLINE] for scores in counted if method in scores]
    return fmean(recalls) if recalls else None
