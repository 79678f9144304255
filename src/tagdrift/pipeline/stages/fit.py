"""The fit stage: a week's posts are described, and the ranker learns from the last few weeks'."""

from collections.abc import Collection
from functools import partial
from typing import TYPE_CHECKING

from tagdrift.digests import digest
from tagdrift.methods.options import KNN, RANKER_VERSION, LearnedOptions
from tagdrift.pipeline.descriptions import describing
from tagdrift.pipeline.stage import StoredStage
from tagdrift.pipeline.stages.draft import drafts_in
from tagdrift.pipeline.stages.filter import built_size, has_posts
from tagdrift.pipeline.stages.index import indexes_of
from tagdrift.pipeline.state import WorkspaceState, per_state
from tagdrift.pipeline.windows import (
    Windowed,
    digests_of,
    outlasts_pruning,
    small_before,
    weeks_seen,
    window_through,
)
from tagdrift.storage.store import Writer
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

if TYPE_CHECKING:
    import polars as pl

    from tagdrift.methods.ranker.model import RankerModel


class Ranked(Windowed, frozen=True):
    """The ranker's model, and the examples that its own week gives to it and to later ones."""

    version: int
    described: str = ""  # the fingerprint of the examples alone
    described_from: list[Week] = []

    @property
    def is_fitted(self) -> bool:
        """It is not if its weeks held too little to learn from, or its features have changed."""
        return "weights" in self.files and self.version == RANKER_VERSION


def ranker_name(encoder: str) -> str:
    return f"ranker.{encoder}"


class FitRanker(StoredStage[Ranked]):
    """Its model serves while its week is the newest, and scores the week that follows."""

    name = "fit"
    manifest = Ranked
    anonymous_results = ranker_name("*")

    def key(self, state: WorkspaceState) -> str:
        return ranker_name(state.encoder)

    def fingerprint(self, state: WorkspaceState, week: Week) -> str | None:
        if not (state.methods[KNN].is_learned and has_posts(state, week)):
            return None
        weeks = _weeks_behind(state, week)
        return fit_fingerprint(state, week) if len(indexes_of(state, weeks)) == len(weeks) else None

    def is_stale(self, state: WorkspaceState, week: Week) -> bool:
        is_kept = outlasts_pruning(state, self.result(state, week), _settings(state))
        return not is_kept and super().is_stale(state, week)

    def build(
        self,
        state: WorkspaceState,
        writer: Writer,
        week: Week,
        fingerprint: str,
        erased: Collection[Week] = (),
    ) -> Ranked:
        """From those of its weeks that have shards, which for an erasure may not be all.

        Examples outlast the pruning of a week that they drew on, unless it is among the `erased`.
        """
        from tagdrift.methods.ranker.model import RankerModel

        training = _training_weeks(state, week)
        reused = {
            other: ranked
            for other in training
            if other != week and (ranked := _with_examples(state, other))
            if set(ranked.described_from).isdisjoint(erased)
        }
        described = sorted({*training, week})
        examples = {other: _examples(state, other, reused.get(other)) for other in described}
        files = {}
        if examples[week].height:
            files["examples"] = writer.add("examples.parquet", examples[week].write_parquet)
        if model := RankerModel.fit(examples[other] for other in training):
            files["weights"] = writer.add(
                "ranker.txt", lambda file: file.write(model.trees.encode())
            )
        inputs = digests_of(state, _weeks_behind(state, week))
        return Ranked(
            fingerprint=fingerprint,
            files=files,
            weeks=sorted({*inputs}.union(*(ranked.described_from for ranked in reused.values()))),
            inputs=inputs,
            settings=_settings(state),
            version=RANKER_VERSION,
            described=_examples_fingerprint(state, week),
            described_from=_seen_through(state, week),
        )


FIT = FitRanker()


@per_state
def fit_fingerprint(state: WorkspaceState, week: Week) -> str:
    weeks = [week, *_training_weeks(state, week)]
    return digest([_examples_fingerprint(state, other) for other in weeks])


@per_state
def stored_ranker(state: WorkspaceState, week: Week) -> Ranked | None:
    return None if FIT.is_stale(state, week) else FIT.result(state, week)


def ranker_through(state: WorkspaceState, week: Week) -> "RankerModel | None":
    """The model that serves while `week` is the newest: the stored one, or else one fitted here."""
    from tagdrift.methods.ranker.model import RankerModel

    if ranked := stored_ranker(state, week):
        return load_ranker(state.workspace, ranked)
    return RankerModel.fit(training_examples(state, week))


def training_examples(state: WorkspaceState, week: Week) -> "list[pl.DataFrame]":
    """By week, those of the model that serves while `week` is the newest."""
    weeks = _training_weeks(state, week)
    return [_examples(state, other, _with_examples(state, other)) for other in weeks]


def load_ranker(workspace: Workspace, ranked: Ranked) -> "RankerModel | None":
    if not ranked.is_fitted:
        return None
    from tagdrift.methods.ranker.model import RankerModel

    return RankerModel(workspace.week(ranked.weeks[-1]).path(ranked, "weights").read_text())


def _examples(state: WorkspaceState, week: Week, stored: Ranked | None) -> "pl.DataFrame":
    from tagdrift.storage.tables import load_posts

    if stored:
        return load_posts(state.workspace.week(week), stored, "examples")
    return _describe(state, week)


def _with_examples(state: WorkspaceState, week: Week) -> Ranked | None:
    ranked = FIT.result(state, week)
    if not (ranked and "examples" in ranked.files):
        return None
    is_current = ranked.described == _examples_fingerprint(state, week)
    return ranked if is_current else stored_ranker(state, week)


def _describe(state: WorkspaceState, week: Week) -> "pl.DataFrame":
    from tagdrift.methods.ranker.examples import examples_of
    from tagdrift.storage.tables import load_posts, load_vectors

    store, indexed = state.workspace.week(week), indexes_of(state, [week])[week]
    drafts = drafts_in(state, week, indexed.files["posts"])
    with describing(state, week) as extractor:
        return examples_of(
            extractor, load_posts(store, indexed), load_vectors(store, indexed), drafts
        )


@per_state
def _training_weeks(state: WorkspaceState, week: Week) -> list[Week]:
    options = state.methods[KNN]
    assert isinstance(options, LearnedOptions)
    newest_first = reversed(indexes_of(state, window_through(state, week)))
    return options.training_weeks(
        newest_first, partial(built_size, state), small_before(state, week.shifted(1))
    )


def _weeks_behind(state: WorkspaceState, week: Week) -> list[Week]:
    described = [week, *_training_weeks(state, week)]
    return sorted({seen for other in described for seen in _seen_through(state, other)})


def _seen_through(state: WorkspaceState, week: Week) -> list[Week]:
    return [*weeks_seen(state, week, state.methods[KNN]), week]


@per_state
def _examples_fingerprint(state: WorkspaceState, week: Week) -> str:
    return digest(digests_of(state, _seen_through(state, week)), _settings(state))


@per_state
def _settings(state: WorkspaceState) -> str:
    return digest(state.methods[KNN].model_dump(), state.settings.search.identity, RANKER_VERSION)
