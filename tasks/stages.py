"""A task for each stage, and those that share out a week's encoding or train on request."""

import logging
from contextlib import nullcontext

from prefect import Task

from tagdrift.errors import DamagedFile, TagdriftError
from tagdrift.pipeline import encode_parts
from tagdrift.pipeline.stage import Stage
from tagdrift.pipeline.stage_list import STAGES
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.evaluate import EVALUATE
from tagdrift.pipeline.stages.retrain import RETRAIN
from tagdrift.pipeline.training.baselines import train_encoder
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


class OptionalStageFailed(TagdriftError):
    """It is not retried, and fails no week."""


def _task_of(stage: Stage) -> Task[[Week, bool, bool], None]:
    def run(week: Week, force: bool, afresh: bool) -> None:
        workspace = current_workspace()
        try:
            if afresh:
                stage.clear_cache(workspace, week)
            with gpu_turn(workspace) if stage.may_use_gpu else nullcontext():
                stage.run(workspace, week, force)
        except Exception as error:
            if not stage.is_optional or isinstance(error, DamagedFile):
                raise
            # Prefect records a task's error, and an unforeseen one might quote a post.
            cause = error.cause if isinstance(error, TagdriftError) else type(error).__name__
            raise OptionalStageFailed(cause) from None

    run.__name__ = run.__qualname__ = stage.name
    return stage_task(run)


STAGE_TASKS = {stage: _task_of(stage) for stage in STAGES}


def run_stage(stage: Stage, week: Week, force: bool, afresh: bool) -> None:
    try:
        STAGE_TASKS[stage](week, force, afresh)
    except OptionalStageFailed as error:
        log.warning("%s has no %s (%s). The next run tries again.", week, stage.name, error)


@stage_task
def split(week: Week, most_posts: int, afresh: bool) -> list[range]:
    """Cuts the posts that have no vector yet, or all of them if `afresh`, into ranges of rows."""
    workspace = current_workspace()
    if afresh:
        ENCODE.clear_cache(workspace, week)
    return encode_parts.split_week(workspace, week, most_posts)


@stage_task
def encode_part(week: Week, rows: range) -> None:
    """Encodes some of the week's rows, while other workers encode the rest."""
    encode_parts.encode_part(current_workspace(), week, rows)


@stage_task
def retrain(week: Week, force: bool, methods: list[str]) -> None:
    """Trains baselines on the weeks before this one. Unless forced, a stored model is kept."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        RETRAIN.run(workspace, week, force, methods, afresh=force)


@stage_task
def evaluate(week: Week, force: bool, methods: list[str]) -> None:
    """Scores just these methods on the week."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        EVALUATE.run(workspace, week, force, methods)


@stage_task
def fine_tune_encoder(weeks: list[Week]) -> str:
    """Trains the classifier on the weeks, and returns its folder within the workspace."""
    workspace = current_workspace()
    with gpu_turn(workspace):
        return workspace.portable(train_encoder(workspace, weeks).encoder_folder())
