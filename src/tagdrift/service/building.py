"""Building from a command or a program, in a run that Prefect shows."""

import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TypeVar

from tagdrift.errors import ServerError
from tagdrift.operations.backlog import has_work
from tagdrift.pipeline.configure import Reconfiguration, provisional_workspace
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.views import refresh_catalog
from tagdrift.service import runtime
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.catching_up import catch_up
from tagdrift.tracking.records import has_moved, is_mirrored
from tagdrift.tracking.servers import is_up
from tagdrift.weeks import Week, span

log = logging.getLogger(__name__)

Result = TypeVar("Result")


def build(
    workspace: Workspace,
    paths: Sequence[str] = (),
    encoder: str | None = None,
    ranker: str | None = None,
    max_spend: float | None = None,
    weeks: list[Week] | None = None,
    prompt: str | None = None,
) -> Workspace:
    """What `tagdrift run` does. It returns the workspace with its new sources and settings."""
    change = Reconfiguration.of(workspace, paths, encoder, ranker, max_spend, weeks, prompt)
    if not change.new_sources:
        workspace = change.apply()
        update_weeks(workspace, weeks)
        return workspace
    with provisional_workspace(workspace):
        change.rehearse()
        with runtime.prefect_for(change.wanted):
            from tagdrift.flows.update import update_with

            update_with(change, span(weeks) if weeks else "all")
    return Workspace.open(workspace.root)


def update_weeks(workspace: Workspace, weeks: list[Week] | None) -> None:
    """With nothing to do, it starts no Prefect."""
    state = WorkspaceState(workspace)
    if not has_work(state, weeks) and is_mirrored(state):
        log.info("Everything is up to date.")
        refresh_catalog(workspace)  # its paths are absolute, and the workspace may have moved
        if has_moved(state):
            catch_up(workspace)
        return
    with runtime.prefect_for(workspace):
        from tagdrift.flows.update import update

        update(span(weeks) if weeks else "all")


def as_a_run_if_up(
    workspace: Workspace,
    command: str,
    work: Callable[[], Result],
    outcome: Callable[[Result], str] = lambda _: "",
) -> Result:
    """For a command that must not depend on Prefect. `outcome` words its result for the summary."""
    if not is_up(workspace):
        return work()
    with ExitStack() as stack:
        try:
            stack.enter_context(runtime.prefect_for(workspace))
        except ServerError as error:
            log.warning("This leaves no run in Prefect. %s", error.cause)
            return work()
        from tagdrift.flows.policy import run_for_command
        from tagdrift.tasks.policy import as_task
        from tagdrift.tasks.summary import run_summary

        def summed_up() -> Result:
            result = as_task(command, work)
            run_summary().paragraphs.append(outcome(result))
            return result

        return run_for_command(command, command, summed_up)
