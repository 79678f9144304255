"""A task for each stage of the list."""

import logging
from contextlib import nullcontext

from prefect import Task

from tagdrift.errors import DamagedFile, TagdriftError
from tagdrift.pipeline.stage import Stage
from tagdrift.pipeline.stage_list import STAGES
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


def _task_of(stage: Stage) -> Task[[Week, bool, bool], None]:
    def run(week: Week, force: bool, afresh: bool) -> None:
        workspace = current_workspace()
        if afresh:
            stage.clear_cache(workspace, week)
        with gpu_turn(workspace) if stage.may_use_gpu else nullcontext():
            stage.run(workspace, week, force)

    run.__name__ = run.__qualname__ = stage.name
    return stage_task(run)


STAGE_TASKS = {stage: _task_of(stage) for stage in STAGES}


def run_stage(stage: Stage, week: Week, force: bool, afresh: bool) -> None:
    try:
        STAGE_TASKS[stage](week, force, afresh)
    except Exception as error:
        if not stage.is_optional or isinstance(error, DamagedFile):
            raise
        # An unforeseen error might quote a post, so only its kind is given.
        cause = error.cause if isinstance(error, TagdriftError) else type(error).__name__
        log.warning("%s has no %s (%s). The next run tries again.", week, stage.name, cause)
