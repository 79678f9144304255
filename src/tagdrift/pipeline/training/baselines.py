"""Training a baseline or an encoder on some weeks, unless the workspace has that model already."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.evaluation.splits import without_held_out
from tagdrift.methods.interface import Baseline
from tagdrift.methods.options import FEWEST_NEURAL_POSTS, BaselineOptions, NeuralOptions
from tagdrift.methods.registry import METHODS
from tagdrift.neural.devices import resolve_device
from tagdrift.pipeline.history import posts_of
from tagdrift.pipeline.stages.filter import FILTER, has_posts, posts_in
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import (
    CHECKPOINT,
    MODEL,
    Trained,
    drop_unused,
    inputs_of,
    is_lost,
    model_name,
    model_parameters,
    stored_model,
    wanted_model,
)
from tagdrift.posts.sampling import sample_by_id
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
            parameters=model_parameters(workspace, options),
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


def encoder_weeks(state: WorkspaceState, weeks: Sequence[Week]) -> list[Week]:
    """Those of `weeks` that an encoder is trained on, if they are fit for it."""
    if unbuilt := [week for week in weeks if FILTER.is_stale(state, week)]:
        raise UsageError(f"{unbuilt[0]} is not up to date.", "Run `tagdrift run` first.")
    if (posts := posts_in(state, weeks)) < FEWEST_NEURAL_POSTS:
        raise UsageError(
            f"{span(list(weeks))} has {posts} posts, and an encoder needs {FEWEST_NEURAL_POSTS}.",
            "Name more weeks. `tagdrift status` lists them.",
        )
    return list(filter(partial(has_posts, state), weeks))


def train_encoder(workspace: Workspace, weeks: Sequence[Week]) -> TrainedModel:
    """The classifier of `weeks`, under a name that no other training will take over."""
    state, options = WorkspaceState(workspace), workspace.settings.classifier
    weeks = encoder_weeks(state, weeks)
    family = model_name("encoder", weeks)
    name = f"{family}-{wanted_model(state, options, weeks)[:6]}"
    model = trained_model(workspace, options, weeks, as_encoder=name)
    others = (other for other in workspace.model_names() if other != name)
    drop_unused(workspace, [other for other in others if other.startswith(f"{family}-")])
    return model


def estimate_seconds(
    workspace: Workspace, options: BaselineOptions, weeks: Sequence[Week]
) -> float:
    """Roughly, and for a model of the default one's size."""
    device = resolve_device(workspace.settings.device) if options.is_neural else "cpu"
    return options.training_seconds(posts_in(WorkspaceState(workspace), weeks), device)


def preflight(workspace: Workspace, due: Mapping[str, list[list[Week]]]) -> Iterator[str]:
    """Refuses a wrong base model at once, and then says which methods' windows will take long."""
    baselines = workspace.settings.baselines
    for method in due:
        if isinstance(options := baselines[method], NeuralOptions):
            from tagdrift.pipeline.training.fine_tune import base_network

            base_network(workspace, options)
    for method, windows in due.items():
        seconds = sum(estimate_seconds(workspace, baselines[method], weeks) for weeks in windows)
        if seconds >= 90:
            yield f"Training {method} takes roughly {seconds / 60:,.0f} minutes."


def _train(
    state: WorkspaceState, writer: Writer, planned: Trained, options: BaselineOptions
) -> None:
    workspace = state.workspace

    def wanted() -> str | None:
        if options.is_neural and is_lost(workspace, str(planned.parameters["model"])):
            return None
        return wanted_model(WorkspaceState(workspace), options, planned.weeks, planned.held_out)

    posts = _training_posts(state, planned, options.max_posts)
    if isinstance(options, NeuralOptions):
        from tagdrift.pipeline.training.fine_tune import fine_tune, naming_lack_of_memory

        with naming_lack_of_memory(options.method):
            done = fine_tune(workspace, writer, planned, posts, options, wanted)
    else:
        fitted: Baseline = METHODS[options.method].predictor_class.fit(posts, options)
        files = {"model": writer.add_folder("model", fitted.save)}
        done = planned.model_copy(update={"files": files, "posts": posts.height})
    writer.publish(MODEL, done, wanted)


def _training_posts(state: WorkspaceState, planned: Trained, limit: int) -> pl.DataFrame:
    if not posts_in(state, planned.weeks):
        raise UsageError(f"{span(planned.weeks)} has no post to train on.", "Name built weeks.")
    weekly = (posts_of(state, week) for week in planned.weeks if FILTER.result(state, week))
    posts, _ = without_held_out(pl.concat(weekly), planned.held_out)
    return posts[sample_by_id(posts, limit)]
