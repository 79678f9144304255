"""A study's buckets and jobs, and which of their scores are already kept. Manifests alone tell."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import polars as pl

from tagdrift.digests import digest
from tagdrift.errors import UsageError
from tagdrift.evaluation.buckets import Bucket, Setting, buckets_of, spread
from tagdrift.evaluation.options import METRICS_VERSION, YARDSTICK
from tagdrift.methods.options import KNN, KNN_METHODS
from tagdrift.pipeline.pins import saved_pin
from tagdrift.pipeline.stages.draft import drafts_file
from tagdrift.pipeline.stages.filter import FILTER, WRITTEN, Filtered, has_posts, posts_in
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import recipe_with_prompt
from tagdrift.pipeline.windows import small_weeks_of
from tagdrift.research.study.options import METHODS, NEURAL_METHODS, QUICK_METHODS, Preset
from tagdrift.research.study.recipe import SERVED, Entrant, recipe_of
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import ArtifactStore, InputsChanged
from tagdrift.storage.tables import load_posts
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

FEWEST_POSTS = 50

# The parts that are not scored in all three settings.
_SETTINGS_OF = {
    "daily": {Setting.ADAPTED},
    "live": {Setting.ADAPTED},
    "ranking": {Setting.ADAPTED},
    "deletion": {Setting.ADAPTED, Setting.STATIC},
}


class StudyScore(Manifest, frozen=True):
    """One method, trained on one bucket, on one set of test posts. It may keep `predictions`."""

    on_erase: Literal["drop"] = "drop"
    metrics: dict[str, float]
    update_seconds: float | None  # to encode, index and fit the bucket, where that is known
    device: str


@dataclass(frozen=True)
class Cell:
    """One score: an entrant, trained on a bucket, tested on a week or on held-out posts."""

    entrant: Entrant
    bucket: Bucket
    week: Week | None

    @property
    def name(self) -> str:
        return f"{self.entrant.name}.{self.week or 'held-out'}"

    @property
    def settings(self) -> list[Setting]:
        scored = _SETTINGS_OF.get(self.entrant.part, Setting)
        return [setting for setting in self.bucket.settings_of(self.week) if setting in scored]

    def label(self, setting: Setting) -> str:
        """In the exported rows, another protocol must not pass for the paper's Tw/A."""
        method = self.entrant.method
        return method.setting if method.sees_own_week else setting.value

    @property
    def keeps_predictions(self) -> bool:
        return bool(self.settings) and self.entrant.part not in ("ranking", "deletion")

    @property
    def holds_out(self) -> bool:
        """A neural model is trained once, without the held-out posts, and serves every setting."""
        return self.week is None or self.entrant.name in NEURAL_METHODS


@dataclass(frozen=True)
class StudyJob:
    name: str
    bucket: Bucket
    cells: tuple[Cell, ...]

    def __str__(self) -> str:
        return f"{self.name} {span(list(self.bucket.train))}"


class Study:
    """One look at a workspace, like `WorkspaceState`. Too little data is refused here, up front."""

    def __init__(
        self, workspace: Workspace, weeks: Sequence[Week] | None = None, preset: Preset = "default"
    ) -> None:
        self.workspace, self.state, self.preset = workspace, WorkspaceState(workspace), preset
        self.asked = weeks
        self.options = workspace.settings.study
        self.recipe = recipe_of(workspace.settings, preset)
        self.buckets = self._buckets()
        self.weeks = [week for bucket in self.buckets for week in (*bucket.train, *bucket.test)]
        self._search = workspace.settings.search.identity
        self._encoders: dict[str, str] = {}

    def again(self) -> "Study":
        """The same study, as the workspace is by now."""
        return Study(self.workspace, self.asked, self.preset)

    def jobs(self, methods: Iterable[str] = ()) -> list[StudyJob]:
        """The quick ones first. Neural methods are added to the quick ones named, or to all."""
        chosen = self._chosen(set(methods))
        encoders = {*self.recipe.encoders, *chosen.intersection(NEURAL_METHODS)}
        cells: dict[tuple[str, Bucket], list[Cell]] = {}
        for entrant in self.recipe.entrants:
            if entrant.name in METHODS and entrant.name not in chosen:
                continue
            if entrant.part == "encoders" and entrant.encoder not in encoders:
                continue
            for cell in self.cells(entrant, self._buckets_for(entrant)):
                cells.setdefault((entrant.job, cell.bucket), []).append(cell)
        jobs = [StudyJob(name, bucket, tuple(group)) for (name, bucket), group in cells.items()]
        return sorted(jobs, key=lambda job: job.name not in QUICK_METHODS)

    def cells(self, entrant: Entrant, buckets: Sequence[Bucket]) -> list[Cell]:
        weeks = [None, *(week for bucket in buckets for week in bucket.test)]
        cells = [Cell(entrant, bucket, week) for bucket in buckets for week in weeks]
        is_quickest = entrant.name in QUICK_METHODS and entrant.name not in KNN_METHODS
        if is_quickest or (entrant.name == KNN and not entrant.options.is_learned):
            return cells  # every bucket against every test week
        return [cell for cell in cells if cell.settings]

    def store(self, job: str, bucket: Bucket) -> ArtifactStore:
        return self.workspace.study(f"{self.preset}.{job}.{span(list(bucket.train))}")

    def kept(self, cell: Cell) -> StudyScore | None:
        """The cell's score, if it is current."""
        store = self.store(cell.entrant.job, cell.bucket)
        found = store.read(cell.name, StudyScore)
        if not (found and found.fingerprint == self.fingerprint(cell) and store.holds(found)):
            return None
        return found if found.files or not cell.keeps_predictions else None

    def due(self, job: StudyJob) -> list[Cell]:
        return [cell for cell in job.cells if not self.kept(cell)]

    def fingerprint(self, cell: Cell) -> str:
        entrant = cell.entrant
        return digest(
            recipe_with_prompt(self.workspace, entrant.options),
            entrant.deleted,
            entrant.encoder and [self.encoder_key(entrant.encoder), self._search],
            self._files(cell.bucket.train),
            cell.week and self._files([cell.week]),
            cell.holds_out and self.options.held_out,
            self.recipe.max_posts,
            METRICS_VERSION,
            *entrant.options.code_version,
            [*map(self._as_written, self.weeks_of(cell))] if entrant.options.is_learned else None,
        )

    def weeks_of(self, cell: Cell) -> list[Week]:
        tested = [cell.week] if cell.week else []
        return sorted({*self.weeks_seen_by(cell.entrant.encoder), *cell.bucket.train, *tested})

    def weeks_seen_by(self, encoder: str | None) -> tuple[Week, ...]:
        return self.buckets[0].train if encoder in NEURAL_METHODS else ()

    def encoder_key(self, encoder: str) -> str:
        """Tells vectors apart without their model, so that scores made elsewhere are known."""
        if encoder == SERVED:
            return self.state.encoder
        if encoder not in self._encoders:
            if encoder in NEURAL_METHODS:
                trained_on = self._files(self.weeks_seen_by(encoder)), self.options.held_out
                options = recipe_with_prompt(self.workspace, self.recipe.methods[encoder])
                source = digest(options, trained_on)
            else:
                pin = saved_pin(self.with_encoder(encoder))
                source = pin.fingerprint if pin else "unpinned"
            length = self.workspace.settings.encoder.max_tokens
            self._encoders[encoder] = digest(source, length, self.recipe.unit_length)
        return self._encoders[encoder]

    def with_encoder(self, model: str) -> Workspace:
        settings = self.workspace.settings
        encoder = settings.encoder.for_model(model)
        return replace(self.workspace, settings=settings.model_copy(update={"encoder": encoder}))

    def filtered(self, week: Week) -> Filtered:
        if found := FILTER.result(self.state, week):
            return found
        raise InputsChanged

    def posts(self, *weeks: Week) -> pl.DataFrame:
        store_of = self.workspace.week
        return pl.concat(load_posts(store_of(week), self.filtered(week)) for week in weeks)

    def _files(self, weeks: Iterable[Week]) -> list[str]:
        return [self.filtered(week).files["posts"] for week in weeks]

    def _as_written(self, week: Week) -> tuple[str | None, str | None]:
        """What else the learned ranker reads. A workspace of format 1 has neither until a run."""
        return self.filtered(week).files.get(WRITTEN), drafts_file(self.state, week)

    def _chosen(self, named: set[str]) -> set[str]:
        if unknown := sorted(named.difference(METHODS)):
            raise UsageError(
                f"There is no method {unknown[0][:40]!r}.", f"Choose among {', '.join(METHODS)}."
            )
        if not named and self.preset == "paper":
            return set(METHODS)
        quick = named.intersection(QUICK_METHODS) or QUICK_METHODS
        return {YARDSTICK, *quick, *named}

    def _buckets_for(self, entrant: Entrant) -> list[Bucket]:
        if entrant.part == "encoders":
            return spread(self.buckets, self.recipe.encoder_buckets)
        is_neural = entrant.name in NEURAL_METHODS
        return spread(self.buckets, self.options.neural_buckets if is_neural else None)

    def _buckets(self) -> list[Bucket]:
        train, test = self.options.train_weeks, self.options.test_weeks
        with_posts = filter(partial(has_posts, self.state), self.asked or self.state.started_weeks)
        built = [week for week in with_posts if week not in small_weeks_of(self.state)]
        weeks = [week for week in built if not self.state.is_reserved(week)]
        if len(weeks) < train + test:
            place = f"{span(list(self.asked))} has" if self.asked else "The workspace has"
            after = " after those that its encoder was trained on" if weeks != built else ""
            raise UsageError(
                f"A study needs {train + test} built weeks with posts, {train} to train on and "
                f"{test} to test on. {place} {len(weeks)}{after}.",
                "Build or name more weeks, or lower `train_weeks` under [study].",
            )
        buckets = buckets_of(weeks, train, test)
        for bucket in buckets:
            if (posts := posts_in(self.state, bucket.train)) < FEWEST_POSTS:
                raise UsageError(
                    f"The bucket {span(list(bucket.train))} has {posts} posts to train on, "
                    f"and needs {FEWEST_POSTS}.",
                    "Leave it out with --weeks, or raise `train_weeks` under [study].",
                )
        return buckets
