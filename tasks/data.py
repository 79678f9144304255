"""The tasks on the workspace as a whole: reading sources, checking files and pruning."""

import os
from functools import partial
from typing import cast

from prefect import get_run_logger
from prefect.blocks.system import Secret

from tagdrift.errors import SourceError
from tagdrift.operations.prune import prune_weeks, weeks_to_prune
from tagdrift.operations.repair import heal
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.intake.id_lists.look_up import look_up_ids
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.options import TOKEN_VARIABLE
from tagdrift.storage.workspace import Workspace
from tagdrift.tasks.policy import current_workspace, stage_task


@stage_task
def hydrate(files: bool, force: bool, ids_of: str | None = None) -> list[SourceError]:
    """Reads new and changed files, and returns one error for any that were refused.

    Then looks up the listed ids of a week, or those of a platform that have no week.
    """
    workspace = current_workspace()
    refused = hydrate_sources(workspace, force) if files else []
    for error in refused:
        get_run_logger().error("%s", error)
    if ids_of:
        look_up_ids(workspace, ids_of, partial(x_token, workspace), force)
    more = f" ({len(refused) - 1} more files were refused.)" if refused[1:] else ""
    return [SourceError(first.cause + more, first.remedy) for first in refused[:1]]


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
