"""The task that ranks words or hashtags by their change."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, TypeVar

from tagdrift.research.change.analysis import ChangeResult
from tagdrift.research.change.run import WordsRequest, change_hashtags, change_words
from tagdrift.storage.workspace import Workspace
from tagdrift.tasks.policy import as_task, gpu_turn, in_this_run
from tagdrift.tasks.summary import plain, run_summary, show_result
from tagdrift.tasks.track import link_result, track_run
from tagdrift.tracking.reports import RANKING, link_to_report
from tagdrift.trends.options import Method, Subject
from tagdrift.weeks import parse_weeks, span

if TYPE_CHECKING:
    from tagdrift.research.change.timeline import TimelineResult

Found = TypeVar("Found", ChangeResult, "TimelineResult")


def rank_weeks(
    subject: Subject, earlier: str, later: str, method: Method | None, workspace: Workspace
) -> ChangeResult:
    periods = span(parse_weeks(earlier)), span(parse_weeks(later))  # so that neither is a path
    if subject == "words":
        return change_words(workspace.overriding("change", method=method), WordsRequest(periods))
    return change_hashtags(workspace, *periods, method)


def analyse(workspace: Workspace, subject: str, find: Callable[[Workspace], Found]) -> Found:
    """Runs `find` as a task, and has the run lead to its report and its ranking."""

    def rank_change() -> Found:
        with gpu_turn(workspace) if subject == "words" else nullcontext():
            return find(in_this_run(workspace))

    found = as_task("rank_change", rank_change)
    track_run({})
    if link := link_to_report(workspace, found.page):
        run_summary().links["The report"] = link
    link_result("The ranking", "change", found.changed.title, RANKING)
    # No word is named here: an erasure could not take it out of Prefect again.
    lines = [f"- {name}: {round(value, 3):,g}" for name, value in found.changed.metrics.items()]
    place = workspace.portable(found.page)
    lines.append(f"\nThe report quotes texts, so it stays in the workspace, as `{place}`.")
    show_result("\n".join(lines), f"change-{subject}", plain(found.changed.title))
    return found
