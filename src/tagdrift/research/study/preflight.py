"""What is known before a study starts: whether its weeks are ready, and how long it will take."""

from collections import Counter
from collections.abc import Sequence

from tagdrift.errors import WorkspaceError
from tagdrift.neural.devices import resolve_device
from tagdrift.pipeline.stage_list import first_stale_stage
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.training.baselines import current_model, estimate_seconds
from tagdrift.research.study.design import Study, StudyJob
from tagdrift.research.study.options import NEURAL_METHODS
from tagdrift.research.study.recipe import SERVED
from tagdrift.weeks import Week, span

# Inference passes over a post once, where each epoch passes forward and back.
_PREDICTING_PER_EPOCH = {"classifier": 0.25, "seq2seq": 1.0}


def require_built(study: Study) -> None:
    """A week that has rows and is skipped or out of date would silently change the buckets."""
    state = study.state
    first, last = (study.asked or study.weeks)[0], (study.asked or study.weeks)[-1]
    weeks = (week for week in state.weeks if first <= week <= last)
    stale = [week for week in weeks if first_stale_stage(state, week) in (FILTER, ENCODE)]
    if stale:
        raise WorkspaceError(
            f"{len(stale)} of the study's weeks are not built or are out of date, from {stale[0]}.",
            f"Build them with `tagdrift run --weeks {span(stale)}`.",
        )


def time_estimate(study: Study, jobs: Sequence[StudyJob]) -> str | None:
    """Of the neural work among `jobs`, if there is any."""
    seconds: Counter[str] = Counter()
    trainings: set[tuple[str, int]] = set()
    encodings: set[tuple[str, Week]] = set()
    for job in jobs:
        for cell in study.due(job):
            name, encoder = cell.entrant.name, cell.entrant.encoder
            if name in NEURAL_METHODS:
                trainings.add((name, job.bucket.number))
                if cell.week:
                    passes = _PREDICTING_PER_EPOCH[name]
                    seconds[name] += round(passes * _epoch(study, name, [cell.week]))
            elif encoder and encoder != SERVED:
                encodings.update((encoder, week) for week in study.weeks_of(cell))
                trainings.update({(encoder, 1)} if encoder in NEURAL_METHODS else ())
    for name, number in trainings:
        options, share = study.recipe.baseline(name), study.options.held_out
        weeks = study.buckets[number - 1].train
        if not current_model(study.state, options, weeks, share):
            seconds[name] += round(estimate_seconds(study.workspace, options, weeks))
    for _, week in encodings:
        passes = _PREDICTING_PER_EPOCH["classifier"]
        seconds["other encoders"] += round(passes * _epoch(study, "classifier", [week]))
    if not seconds:
        return None
    parts = ", ".join(f"{name} {_duration(spent)}" for name, spent in sorted(seconds.items()))
    device = "GPU" if resolve_device(study.workspace.settings.device) == "cuda" else "CPU"
    return (
        f"The neural work should take roughly {_duration(seconds.total())} on this {device} "
        f"({parts}), and longer with models larger than the default ones.\n"
        "It resumes if stopped. `neural_buckets` under [study] shortens it."
    )


def _epoch(study: Study, method: str, weeks: Sequence[Week]) -> float:
    once = study.recipe.baseline(method).model_copy(update={"epochs": 1})
    return estimate_seconds(study.workspace, once, weeks)


def _duration(seconds: float) -> str:
    return f"{max(seconds / 60, 1):.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"
