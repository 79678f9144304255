"""Adapting a model, unless the workspace has that very one."""

import json
from dataclasses import dataclass
from pathlib import Path

from tagdrift.jobs.adapt.plan import AdaptRequest, Plan
from tagdrift.jobs.model_upkeep import drop_model
from tagdrift.storage.manifests import CHECKPOINT, MODEL, Adapted, Checkpoint
from tagdrift.storage.models import ADAPTED, inputs_of, stored_model
from tagdrift.storage.shelf import InputsMoved, despite_swaps
from tagdrift.storage.workspace import Workspace

_TASK = "periods", "perturbation"


@dataclass(frozen=True)
class AdaptedModel:
    manifest: Adapted
    folder: Path
    lesson: Path  # its words, tuples and prompts, which may tell of posts and so stay on its shelf

    def explanation(self) -> dict[str, list[str] | list[list[str]]]:
        return dict(json.loads(self.lesson.read_bytes()))


def adapt(workspace: Workspace, request: AdaptRequest) -> AdaptedModel:
    def attempt() -> AdaptedModel:
        plan = Plan.of(workspace, request)
        shelf = workspace.model(plan.name)
        with shelf.writing() as writer:
            if not stored_model(workspace, plan.name):
                from tagdrift.jobs.adapt.training import train_and_score
                from tagdrift.jobs.checkpoints import naming_lack_of_memory

                with naming_lack_of_memory("adapt"):
                    done = train_and_score(plan, writer, _planned(plan))
                writer.publish(MODEL, done, plan.wanted)
            writer.retract(CHECKPOINT)
            if not (stored := shelf.read(MODEL, Adapted)):
                raise InputsMoved
        _drop_abandoned(workspace, stored)
        return AdaptedModel(stored, shelf.path(stored, "model"), shelf.path(stored, "lesson"))

    return despite_swaps(attempt)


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
        inputs=inputs_of(plan.survey, plan.weeks),
        method=options.method,
        parameters=parameters,
    )
