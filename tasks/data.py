"""The tasks on the workspace as a whole: reading sources, checking files and pruning."""

import os
from dataclasses import replace
from functools import partial
from typing import cast

from prefect import get_run_logger
from prefect.blocks.system import Secret

from tagdrift.errors import SourceError
from tagdrift.operations.prune import prune_weeks, weeks_to_prune
from tagdrift.operations.repair import heal
from tagdrift.pipeline.configure import Reconfiguration
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.intake.id_lists.look_up import look_up_ids
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.options import TOKEN_VARIABLE
from tagdrift.storage.workspace import Workspace
from tagdrift.tasks.policy import Refused, as_task, current_workspace, in_this_run, stage_task


def add_sources(change: Reconfiguration) -> None:
    """Reads the sources that a command names, and saves them if they hold posts."""
    as_task("hydrate new sources", replace(change, workspace=in_this_run(change.workspace)).apply)


@stage_task
def hydrate(files: bool, force: bool, ids_of: str | None = None) -> None:
    """Reads new and changed files, and fails last if any was refused.

    It also looks up the listed ids of a week, or those of a platform that have no week.
    """
    workspace = current_workspace()
    refused = hydrate_sources(workspace, force) if files else []
    if ids_of:
        look_up_ids(workspace, ids_of, partial(x_token, workspace), force)
    if refused:
        first, *others = refused
        for error in others:
            get_run_logger().error("%s", error)
        more = f" ({len(others)} more files were refused.)" if others else ""
        raise Refused.because(SourceError(first.cause + more, first.remedy))


def x_token(workspace: Workspace) -> str | None:
    if token := os.environ.get(TOKEN_VARIABLE):
        return token
    try:
        secret = cast("Secret[str]", Secret.load(workspace.settings.platforms.x.secret_block))
    except ValueError:  # there is no such block
        return None
    return str(secret.get())


@stage_task
def check_files(everything: bool) -> None:
    """Checks the stored files that have changed, or all, and has the damaged ones made again."""
    heal(current_workspace(), everything)


@stage_task
def prune() -> None:
    """Drops the posts and vectors of weeks older than the retention setting keeps."""
    workspace = current_workspace()
    if keep := workspace.settings.retention.weeks:
        prune_weeks(workspace, weeks_to_prune(WorkspaceState(workspace), keep))
