"""Training a baseline on some weeks, unless the workspace has that model already."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.evaluation.evaluator import sample_by_id
from tagdrift.evaluation.splits import without_held_out
from tagdrift.methods.interface import Predictor
from tagdrift.methods.linear import Linear
from tagdrift.methods.options import BaselineOptions, LinearOptions
from tagdrift.neural.devices import resolve_device
from tagdrift.pipeline.history import posts_of
from tagdrift.pipeline.stages.filter import FILTER, posts_in
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import (
    CHECKPOINT,
    MODEL,
    Trained,
    inputs_of,
    is_lost,
    model_name,
    stored_model,
    wanted_model,
)
from tagdrift.storage.store import InputsChanged, Writer, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

# For the default models. The CPU's rates were timed on one core; the GPU's are guesses.
_POSTS_PER_SECOND = {
    "linear": {"cpu": 2_000},
    "classifier": {"cpu": 65, "cuda": 1_500},
    "seq2seq": {"cpu": 13, "cuda": 500},
}


@dataclass(frozen=True)
class TrainedModel:
    workspace: Workspace
    name: str
    manifest: Trained

    @cached_property
    def predictor(self) -> Predictor:
        if self.manifest.method == "linear":
            return Linear.load(self._folder)
        from tagdrift.pipeline.training.fine_tune import NETWORKS

        device = resolve_device(self.workspace.settings.device)
        max_tokens = int(self.manifest.parameters["max_tokens"])
        return NETWORKS[self.manifest.method](self._folder, max_tokens, device)

    def encoder_folder(self) -> Path:
        """A neural model as an ordinary Hugging Face folder."""
        return self._folder

    @property
    def _folder(self) -> Path:
        return self.workspace.model(self.name).path(self.manifest, "model")


def trained_model(
    workspace: Workspace,
    options: BaselineOptions,
    weeks: Sequence[Week],
    held_out: float = 0.0,
    *,
    force: bool = False,
    as_encoder: str | None = None,
) -> TrainedModel:
    """Trained on the posts of `weeks`, less the share that `without_held_out` sets aside.

    `as_encoder` gives it a name of its own, and keeps it when those posts change or are pruned.
    """
    weeks = sorted(weeks)
    name = as_encoder or model_name(options.method, weeks, held_out)

    def attempt() -> Trained:
        with workspace.model(name).writing() as writer:
            state, stored = WorkspaceState(workspace), stored_model(workspace, name)
            planned = Trained(
                fingerprint=wanted_model(state, options, weeks, held_out),
                weeks=list(weeks),
                on_erase="refit" if isinstance(options, LinearOptions) else "drop",
                inputs=inputs_of(state, weeks),
                is_encoder=bool(as_encoder),
                method=options.method,
                parameters=options.model_dump(exclude={"weeks"}),
                held_out=held_out,
            )
            if force or not stored or stored.fingerprint != planned.fingerprint:
                _train(state, writer, planned, options)
            writer.retract(CHECKPOINT)
            if not (stored := stored_model(workspace, name)):
                raise InputsChanged
            return stored

    return TrainedModel(workspace, name, retry_on_swap(attempt)())


def current_model(
    state: WorkspaceState, options: BaselineOptions, weeks: Sequence[Week]
) -> TrainedModel | None:
    name = model_name(options.method, weeks)
    stored = stored_model(state.workspace, name)
    is_current = stored and stored.fingerprint == wanted_model(state, options, weeks)
    return TrainedModel(state.workspace, name, stored) if stored and is_current else None


def estimate_seconds(
    workspace: Workspace, options: BaselineOptions, weeks: Sequence[Week]
) -> float:
    """Roughly, and for a model of the default one's size."""
    posts = min(posts_in(WorkspaceState(workspace), weeks), options.max_posts)
    rates = _POSTS_PER_SECOND[options.method]
    if isinstance(options, LinearOptions):
        return posts / rates["cpu"]
    return posts * options.epochs / rates[resolve_device(workspace.settings.device)]


def _train(
    state: WorkspaceState, writer: Writer, planned: Trained, options: BaselineOptions
) -> None:
    workspace = state.workspace

    def wanted() -> str | None:
        if not isinstance(options, LinearOptions) and is_lost(workspace, options.model):
            return None
        return wanted_model(WorkspaceState(workspace), options, planned.weeks, planned.held_out)

    posts = _training_posts(state, planned, options.max_posts)
    if isinstance(options, LinearOptions):
        folder = writer.add_folder("model", Linear.fit(posts, options).save)
        done = planned.model_copy(update={"files": {"model": folder}, "posts": posts.height})
    else:
        from tagdrift.pipeline.training.checkpoints import naming_lack_of_memory
        from tagdrift.pipeline.training.fine_tune import fine_tune

        with naming_lack_of_memory(options.method):
            done = fine_tune(workspace, writer, planned, posts, options, wanted)
    writer.publish(MODEL, done, wanted)


def _training_posts(state: WorkspaceState, planned: Trained, limit: int) -> pl.DataFrame:
    if not posts_in(state, planned.weeks):
        raise UsageError(f"{span(planned.weeks)} has no post to train on.", "Name built weeks.")
    everything = pl.concat(
        posts_of(state, week) for week in planned.weeks if FILTER.result(state, week)
    )
    posts, _ = without_held_out(everything, planned.held_out)
    return posts[sample_by_id(posts, limit)]
