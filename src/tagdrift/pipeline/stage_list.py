"""The stages of a week, in order. Flows, planning, status, Ray and erasure all go by this list."""

from typing import TYPE_CHECKING, Literal

from tagdrift.pipeline.stage import Stage
from tagdrift.pipeline.stages import draft, encode, evaluate, filter, fit, index, retrain, trends
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.manifest import HYDRATE
from tagdrift.weeks import Week

STAGES: tuple[Stage, ...] = (
    filter.FILTER,
    encode.ENCODE,
    index.INDEX,
    draft.DRAFT,
    fit.FIT,
    retrain.RETRAIN,
    evaluate.EVALUATE,
    trends.TRENDS,
)

LOCAL_STAGES = tuple(stage for stage in STAGES if stage.is_local)
_NAMES = (HYDRATE, *(stage.name for stage in STAGES))  # hydration is done by file, before any week

# Where a backfill starts. Forms and commands offer the names, which mypy cannot work out.
if TYPE_CHECKING:
    StageName = str
else:
    StageName = Literal[_NAMES]


def is_forced(stage: Stage, start: StageName | None) -> bool:
    """Whether a rebuild from `start` on includes the stage."""
    if start == evaluate.EVALUATE.name:  # a baseline's score needs its model, which may be gone
        start = retrain.RETRAIN.name
    return start is not None and _NAMES.index(stage.name) >= _NAMES.index(start)


def is_afresh(stage: Stage, start: StageName | None) -> bool:
    """Whether a rebuild from `start` on drops what the stage would reuse."""
    return start == stage.name or (stage is draft.DRAFT and start == encode.ENCODE.name)


def first_stale_stage(
    state: WorkspaceState, week: Week, with_optional: bool = False
) -> Stage | None:
    """A week is complete without its optional stages."""
    stages = (stage for stage in STAGES if with_optional or not stage.is_optional)
    return next((stage for stage in stages if stage.is_stale(state, week)), None)
