"""The `latest-run` artifact: how a run ended, what it made, and what is still out of date.

It holds counts, scores and links, and nothing from a post.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import cast
from uuid import UUID

from prefect import get_client
from prefect.artifacts import create_markdown_artifact
from prefect.client.schemas.actions import ArtifactUpdate, LogCreate
from prefect.context import FlowRunContext

from tagdrift.errors import TagdriftError
from tagdrift.evaluation.options import HEADLINE
from tagdrift.methods.options import KNN
from tagdrift.methods.registry import BASELINES
from tagdrift.pipeline.intake.files import has_live_posts, unread_files
from tagdrift.pipeline.stage_list import first_stale_stage
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import bad_rows, percent, week_statuses
from tagdrift.posts.reasons import describe_drops
from tagdrift.tasks.policy import current_workspace
from tagdrift.tracking.mirror import Links
from tagdrift.weeks import Week, spans

_UNFINISHED = "has not finished: it is running, or was cancelled or killed"


@dataclass
class RunSummary:
    """What a run's flow and tasks add to it as they go."""

    links: dict[str, str] = field(default_factory=dict)  # to its results, by title
    paragraphs: list[str] = field(default_factory=list)  # in Markdown
    weeks: dict[Week, Links | None] = field(default_factory=dict)  # those that it worked on

    @property
    def linked(self) -> str:
        return " · ".join(f"[{title}]({link})" for title, link in self.links.items())


_current: ContextVar[RunSummary | None] = ContextVar("run summary", default=None)


def run_summary() -> RunSummary:
    return _current.get() or RunSummary()


def show_result(text: str, key: str, description: str) -> None:
    """In the summary, and as an artifact that later runs of other flows do not replace."""
    summary = run_summary()
    summary.paragraphs.append(text)
    create_markdown_artifact(f"{summary.linked}\n\n{text}", key, description)


@contextmanager
def summed_up() -> Iterator[None]:
    """Around a flow's work. The artifact is made first, so that a killed run leaves a true one."""
    context = FlowRunContext.get()
    if not (context and (run := context.flow_run)):
        yield
        return
    title = f"## {plain(run.name)}"
    made = create_markdown_artifact(f"{title} {_UNFINISHED}", "latest-run", "How the run went")
    artifact = cast(UUID, made)  # a coroutine only in an async flow
    summary = RunSummary()

    def finish(outcome: str, *causes: str) -> None:
        parts = [f"{title} {outcome}", *causes, summary.linked, *summary.paragraphs]
        with suppress(TagdriftError, OSError):  # the workspace may be just what the run failed on
            parts += _about_weeks(WorkspaceState(current_workspace()), summary.weeks)
        with get_client(sync_client=True) as client:
            client.update_artifact(artifact, ArtifactUpdate(data="\n\n".join(filter(None, parts))))
            # A run's page opens on its log, so these are dated to stand at the top of it.
            started = run.start_time or run.created
            line = {"name": "tagdrift", "level": logging.INFO, "flow_run_id": run.id}
            client.create_logs(
                LogCreate(**line, timestamp=started, message=f"{name}: {link}")
                for name, link in summary.links.items()
            )

    token = _current.set(summary)
    try:
        yield
    except TagdriftError as error:
        finish("failed", plain(error.cause), plain(error.remedy))
        raise
    except Exception as error:  # its message might quote a post
        finish("failed", f"The error was unforeseen ({type(error).__name__}). See the run's log.")
        raise
    else:
        finish("completed")
    finally:
        _current.reset(token)


def _about_weeks(state: WorkspaceState, worked_on: dict[Week, Links | None]) -> list[str]:
    bad = bad_rows(state)
    return [
        f"It worked on {spans(list(worked_on))}." if worked_on else "",
        _backlog(state),
        *(_scores(state, worked_on) if worked_on else ()),
        f"Rows of the sources that belong to no week: {describe_drops(bad)}." if bad else "",
    ]


def _backlog(state: WorkspaceState) -> str:
    behind: defaultdict[str, list[Week]] = defaultdict(list)
    for week in state.weeks:
        if stage := first_stale_stage(state, week):
            why = f"Stale from `{stage.name}`" if FILTER.result(state, week) else "Not built"
            behind[why].append(week)
    left = [f"**{why}: {spans(weeks)}.**" for why, weeks in behind.items()]
    if unread := unread_files(state):
        left.append(f"**Files not read: {len(unread):,}.**")
    if has_live_posts(state.workspace):
        left.append("**Live posts are served, and wait to be built.**")
    if left:
        return " ".join([*left, "To go on, start `daily` or `weekly`, or use `tagdrift run`."])
    if not state.weeks:
        return "**The workspace has no posts yet.** Put a file in its `inbox` folder."
    return "Every week is up to date."


def _scores(state: WorkspaceState, links: dict[Week, Links | None]) -> list[str]:
    """Prefect shares out some 600 pixels evenly, so the table has few columns, and links first."""
    statuses = week_statuses(state, sorted(links))
    methods = [name for name in (KNN, *BASELINES) if any(name in week.scores for week in statuses)]
    rows = (
        (
            f"[{status.week}]({link.run})" if (link := links[status.week]) else status.week,
            status.label,
            f"{status.posts:,}",
            *(percent(status.scores.get(method, {}).get(HEADLINE)) for method in methods),
        )
        for status in statuses
    )
    key = "Scores are recall@5, in percent. A week's link leads to all that MLflow has of it."
    return [key if methods else "", markdown_table(["Week", "State", "Posts", *methods], rows)]


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def plain(text: str) -> str:
    """As Markdown that shows just this, with what stands in backticks as code."""
    return re.sub(r"(`[^`\n]+`)|[\\`*_<\[&~#|]", lambda found: found[1] or f"\\{found[0]}", text)
