"""Adapting a model, unless the workspace has that very one."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, get_args

from tagdrift.errors import UsageError
from tagdrift.evaluation.estimates import Gain
from tagdrift.pipeline.training.store import (
    ADAPTED,
    CHECKPOINT,
    MODEL,
    Adapted,
    Checkpoint,
    drop_model,
    inputs_of,
    stored_model,
)
from tagdrift.research.adaptation.options import Perturbation
from tagdrift.research.adaptation.plan import AdaptRequest, Plan
from tagdrift.storage.store import InputsChanged, retry_on_swap
from tagdrift.storage.workspace import Workspace

_TASK = "periods", "perturbation"


@dataclass(frozen=True)
class AdaptedModel:
    manifest: Adapted
    folder: Path
    explanation_file: Path  # words, tuples and prompts, which may reveal posts and so stay here

    def explanation(self) -> dict[str, list[str] | list[list[str]]]:
        return dict(json.loads(self.explanation_file.read_bytes()))


@retry_on_swap
def adapt(workspace: Workspace, request: AdaptRequest) -> AdaptedModel:
    plan = Plan.of(workspace, request)
    store = workspace.model(plan.name)
    with store.writing() as writer:
        if not stored_model(workspace, plan.name):
            from tagdrift.pipeline.training.fine_tune import naming_lack_of_memory
            from tagdrift.research.adaptation.training import train_and_score

            with naming_lack_of_memory("adapt"):
                done = train_and_score(plan, writer, _planned(plan))
            writer.publish(MODEL, done, plan.wanted)
        writer.retract(CHECKPOINT)
        if not (stored := store.read(MODEL, Adapted)):
            raise InputsChanged
    _drop_abandoned(workspace, stored)
    return AdaptedModel(stored, store.path(stored, "model"), store.path(stored, "lesson"))


def _drop_abandoned(workspace: Workspace, done: Adapted) -> None:
    """Checkpoints of earlier tries at the same thing, each several times the model's size."""
    for name in workspace.model_names():
        if not name.startswith(f"{ADAPTED}-{done.method}-"):
            continue
        left = workspace.model(name).read(CHECKPOINT, Checkpoint)
        if left and all(left.parameters.get(key) == done.parameters.get(key) for key in _TASK):
            drop_model(workspace, name, [CHECKPOINT])


def _planned(plan: Plan) -> Adapted:
    options, names = plan.options, [origin.name for origin in plan.origins]
    parameters = options.model_dump(exclude={"method", "held_out", "labels"}, exclude_none=True)
    parameters |= {"learning_rate": options.rate, "periods": " to ".join(names)}
    return Adapted(
        fingerprint=plan.fingerprint,
        weeks=plan.weeks,
        inputs=inputs_of(plan.state, plan.weeks),
        method=options.method,
        parameters=parameters,
    )


class Survival(NamedTuple):
    gain: Gain  # on the later period
    share: float | None  # of the fall in perplexity. None if the intact prompts gained nothing sure


def adapt_and_repeat(
    workspace: Workspace, request: AdaptRequest, is_repeated: bool
) -> tuple[AdaptedModel, dict[Perturbation, Survival]]:
    return robustness(workspace, request) if is_repeated else (adapt(workspace, request), {})


def robustness(
    workspace: Workspace, request: AdaptRequest
) -> tuple[AdaptedModel, dict[Perturbation, Survival]]:
    """Adapts again with perturbed prompts. Each repeat resumes, and is tracked and erased."""
    options = workspace.settings.adapt
    if options.method != "prompts" or options.perturbation:
        raise UsageError(
            "--robustness is for --method prompts, with intact templates.",
            "Give both, and leave the setting `perturbation` out.",
        )
    intact, found = adapt(workspace, request), {}
    whole = intact.manifest.perplexity["later"].change
    for how in get_args(Perturbation):
        repeated = adapt(workspace.overriding("adapt", perturbation=how), request)
        gain = repeated.manifest.perplexity["later"]
        found[how] = Survival(gain, gain.change.value / whole.value if whole.sign < 0 else None)
    return intact, found
