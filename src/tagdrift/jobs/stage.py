"""What the stages of a week have in common."""

from collections.abc import Callable
from functools import wraps
from typing import Protocol

from tagdrift.stages import Stage
from tagdrift.storage.shelf import Writer, despite_swaps
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

Build = Callable[[Survey, Writer, Week, bool], None]


class StageJob(Protocol):
    def __call__(self, workspace: Workspace, week: Week, force: bool = False) -> None: ...


def stage_job(stage: Stage) -> Callable[[Build], StageJob]:
    """Runs a build as its week's only writer, if the stage is still stale by then or is forced."""

    def decorate(build: Build) -> StageJob:
        @wraps(build)
        def job(workspace: Workspace, week: Week, force: bool = False) -> None:
            def attempt() -> None:
                with workspace.week(week).writing() as writer:
                    survey = Survey(workspace)
                    if force or survey.is_stale(week, stage):
                        build(survey, writer, week, force)

            despite_swaps(attempt)

        return job

    return decorate
