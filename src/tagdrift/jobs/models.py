"""Training a baseline on some weeks, unless the workspace has that model already."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.evaluation.evaluator import sample_by_id
from tagdrift.evaluation.splits import without_held_out
from tagdrift.neural.devices import resolve_device
from tagdrift.predictors.interface import Predictor
from tagdrift.predictors.linear import Linear
from tagdrift.predictors.options import BaselineOptions, LinearOptions
from tagdrift.storage.history import load_posts
from tagdrift.storage.manifests import MODEL, Trained
from tagdrift.storage.models import inputs_of, model_name, stored_model, wanted_model
from tagdrift.storage.shelf import despite_swaps
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

_POSTS_PER_SECOND = {
    "linear": {"cpu": 2_000, "cuda": 2_000},
    "classifier": {"cpu": 30, "cuda": 1_500},
    "seq2seq": {"cpu": 8, "cuda": 500},
}


@dataclass(frozen=True)
class TrainedModel:
    workspace: Workspace
    name: str
    manifest: Trained

    @cached_property
    def predictor(self) -> Predictor:
        return Linear.load(self.encoder_folder())

    def encoder_folder(self) -> Path:
        return self.workspace.model(self.name).path(self.manifest, "model")


def trained_model(
    workspace: Workspace, options: BaselineOptions, weeks: Sequence[Week], held_out: float = 0.0
) -> TrainedModel:
    weeks, name = sorted(weeks), model_name(options.method, weeks, held_out)

    def wanted() -> str:
        return wanted_model(Survey(workspace), options, weeks, held_out)

    def attempt() -> Trained:
        with workspace.model(name).writing() as writer:
            survey = Survey(workspace)
            fingerprint = wanted_model(survey, options, weeks, held_out)
            stored = stored_model(workspace, name)
            if stored and stored.fingerprint == fingerprint:
                return stored
            found = [load_posts(workspace.week(w), f) for w in weeks if (f := survey.filtered(w))]
            if not found:
                raise UsageError(f"There is no post in {span(list(weeks))}.", "Name built weeks.")
            posts, _ = without_held_out(pl.concat(found), held_out)
            posts = posts[sample_by_id(posts, options.max_posts)]
            assert isinstance(options, LinearOptions)
            manifest = Trained(
                fingerprint=fingerprint,
                files={"model": writer.add_folder("model", Linear.fit(posts, options).save)},
                weeks=list(weeks),
                inputs=inputs_of(survey, weeks),
                method=options.method,
                parameters=options.model_dump(),
                held_out=held_out,
                posts=posts.height,
            )
            writer.publish(MODEL, manifest, wanted)
            return stored_model(workspace, name) or manifest

    return TrainedModel(workspace, name, despite_swaps(attempt))


def estimate_seconds(
    workspace: Workspace, options: BaselineOptions, weeks: Sequence[Week]
) -> float:
    survey = Survey(workspace)
    posts = sum(found.posts for week in weeks if (found := survey.filtered(week)))
    posts = min(posts, options.max_posts)
    if isinstance(options, LinearOptions):
        return posts / _POSTS_PER_SECOND["linear"]["cpu"]
    device = resolve_device(workspace.settings.device)
    return posts * options.epochs / _POSTS_PER_SECOND[options.method][device]
