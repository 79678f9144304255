"""Training a baseline on some weeks, unless the workspace has that model already."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.evaluation.evaluator import sample_by_id
from tagdrift.evaluation.splits import without_held_out
from tagdrift.methods.interface import Baseline
from tagdrift.methods.options import BaselineOptions, NeuralOptions
from tagdrift.methods.registry import METHODS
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


@dataclass(frozen=True)
class TrainedModel:
    workspace: Workspace
    name: str
    options: BaselineOptions
    manifest: Trained

    @cached_property
    def predictor(self) -> Baseline:
        kind: type[Baseline] = METHODS[self.options.method].predictor_class
        return kind.load(self.encoder_folder(), self.options, self.workspace.settings.device)

    def encoder_folder(self) -> Path:
        """Where it is saved. A neural model's is an ordinary Hugging Face folder."""
        return self.workspace.model(self.name).path(self.manifest, "model")


@retry_on_swap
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
    with workspace.model(name).writing() as writer:
        state, stored = WorkspaceState(workspace), stored_model(workspace, name)
        planned = Trained(
            fingerprint=wanted_model(state, options, weeks, held_out),
            weeks=list(weeks),
            on_erase="drop" if options.is_neural else "refit",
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
        return TrainedModel(workspace, name, options, stored)


def current_model(
    state: WorkspaceState, options: BaselineOptions, weeks: Sequence[Week], held_out: float = 0.0
) -> TrainedModel | None:
    name = model_name(options.method, weeks, held_out)
    stored = stored_model(state.workspace, name)
    is_current = stored and stored.fingerprint == wanted_model(state, options, weeks, held_out)
    return TrainedModel(state.workspace, name, options, stored) if stored and is_current else None


def estimate_seconds(
    workspace: Workspace, options: BaselineOptions, weeks: Sequence[Week]
) -> float:
    """Roughly, and for a model of the default one's size."""
    device = resolve_device(workspace.settings.device) if options.is_neural else "cpu"
    return options.training_seconds(posts_in(WorkspaceState(workspace), weeks), device)


def check_base_model(workspace: Workspace, options: BaselineOptions) -> None:
    """Loads the model that training would start from, so that a wrong one is refused at once."""
    if options.is_neural:
        from tagdrift.pipeline.training.fine_tune import base_network

        base_network(workspace, cast(NeuralOptions, options))


def _train(
    state: WorkspaceState, writer: Writer, planned: Trained, options: BaselineOptions
) -> None:
    workspace = state.workspace

    def wanted() -> str | None:
        if options.is_neural and is_lost(workspace, str(planned.parameters["model"])):
            return None
        return wanted_model(WorkspaceState(workspace), options, planned.weeks, planned.held_out)

    posts = _training_posts(state, planned, options.max_posts)
    if options.is_neural:
        from tagdrift.pipeline.training.checkpoints import naming_lack_of_memory
        from tagdrift.pipeline.training.fine_tune import fine_tune

        with naming_lack_of_memory(options.method):
            neural = cast(NeuralOptions, options)
            done = fine_tune(workspace, writer, planned, posts, neural, wanted)
    else:
        fitted: Baseline = METHODS[options.method].predictor_class.fit(posts, options)
        files = {"model": writer.add_folder("model", fitted.save)}
        done = planned.model_copy(update={"files": files, "posts": posts.height})
    writer.publish(MODEL, done, wanted)


def _training_posts(state: WorkspaceState, planned: Trained, limit: int) -> pl.DataFrame:
    if not posts_in(state, planned.weeks):
        raise UsageError(f"{span(planned.weeks)} has no post to train on.", "Name built weeks.")
    everything = pl.concat(
        posts_of(state, week) for week in planned.weeks if FILTER.result(state, week)
    )
    posts, _ = without_held_out(everything, planned.held_out)
    return posts[sample_by_id(posts, limit)]
