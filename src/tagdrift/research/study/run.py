"""One job of a study: a method is fitted on a bucket, and each score is kept as it is made."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import UsageError
from tagdrift.evaluation import evaluator
from tagdrift.evaluation.evaluator import Evaluation, EvaluationSet, FittedMethod
from tagdrift.evaluation.protocols import Backtest
from tagdrift.evaluation.splits import without_held_out
from tagdrift.methods.interface import Drafts, History
from tagdrift.methods.options import MethodOptions
from tagdrift.methods.ranking import learn, ranking
from tagdrift.neural.devices import resolve_device
from tagdrift.pipeline.history import history_in_memory, with_its_words
from tagdrift.pipeline.stages.draft import drafts_in
from tagdrift.pipeline.training.baselines import trained_model
from tagdrift.posts.sampling import fair_sample
from tagdrift.research.study.design import Cell, Study, StudyJob, StudyScore
from tagdrift.research.study.recipe import Entrant
from tagdrift.research.study.vectors import WeekVectors, pin_named
from tagdrift.storage.store import Writer, retry_on_swap
from tagdrift.weeks import Week, span

if TYPE_CHECKING:
    from tagdrift.methods.ranker.model import RankerModel

Result = TypeVar("Result")

_NEIGHBOURS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Posts:
    rows: pl.DataFrame
    vectors: NDArray[np.float16]  # of no width, for a method that needs none

    def at(self, places: NDArray[np.intp]) -> "Posts":
        return Posts(self.rows[places], self.vectors[places])


@dataclass(frozen=True)
class _TimedFit:
    method: FittedMethod
    seconds: float | None
    device: str


@retry_on_swap
def run_job(study: Study, job: StudyJob) -> int:
    """Makes the job's scores that are not kept, and returns how many.

    A baseline's job reads only the filtered posts, and writes only its model and its own store.
    """
    pin_named(study, job.cells[0].entrant.encoder)
    with study.store(job.name, job.bucket).writing() as writer:
        now = study.again()
        if due := now.due(job):
            _JobRunner(now, job, writer).score(due)
        return len(due)


def split_off(study: Study, rows: pl.DataFrame) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where a bucket's non-temporal training posts and held-out posts are among its `rows`."""
    train, held_out = without_held_out(rows.with_row_index("place"), study.options.held_out)
    return train["place"].to_numpy().astype(np.intp), held_out["place"].to_numpy().astype(np.intp)


def sample_of(study: Study, rows: pl.DataFrame) -> NDArray[np.intp]:
    return fair_sample(rows, study.recipe.max_posts or rows.height)


class _JobRunner:
    def __init__(self, study: Study, job: StudyJob, writer: Writer) -> None:
        self._study, self._bucket, self._writer = study, job.bucket, writer
        encoder = job.cells[0].entrant.encoder
        self._vectors = WeekVectors(study, encoder) if encoder else None
        self._is_learned = any(cell.entrant.options.is_learned for cell in job.cells)
        self._whole = self._load(*job.bucket.train)
        self._train, self._held_out = split_off(study, self._whole.rows)
        self._training_history = cache(self._build_history)
        self._model = cache(self._learn)  # `knn`'s methods share one
        self._fitted = cache(self._fit)

    def score(self, cells: Sequence[Cell]) -> None:
        # The widest search first, so that the others are cut from it.
        ordered = sorted(cells, key=lambda cell: (cell.week or "", -_neighbours(cell)))
        for week, group in groupby(ordered, key=lambda cell: cell.week):
            together, posts = list(group), self._test_posts(week)
            test = EvaluationSet.of(posts.rows, posts.vectors)
            fits = list(map(self._fit_for, together))
            batch_size = _NEIGHBOURS_AT_ONCE // _neighbours(together[0])
            results = evaluator.score([fit.method for fit in fits], test, batch_size)
            for cell, fit, result in zip(together, fits, results, strict=True):
                self._publish(cell, fit, posts.rows, result)

    def _publish(self, cell: Cell, fit: _TimedFit, test: pl.DataFrame, result: Evaluation) -> None:
        study, writer, files = self._study, self._writer, {}
        if cell.keeps_predictions:
            lists = result.predictions.group_by("query").agg(predicted="hashtag")
            listing = (
                test.select("id", "week", "hashtags")
                .with_row_index("query")
                .join(lists, on="query", how="left", maintain_order="left")
                .select("id", "week", "hashtags", pl.col("predicted").fill_null([]))
            )
            files["predictions"] = writer.add("predictions.parquet", listing.write_parquet)
        manifest = StudyScore(
            fingerprint=study.fingerprint(cell),
            files=files,
            weeks=study.weeks_of(cell),
            metrics=result.metrics,
            update_seconds=fit.seconds,
            device=fit.device,
        )
        writer.publish(cell.name, manifest, lambda: study.again().fingerprint(cell))

    def _fit_for(self, cell: Cell) -> _TimedFit:
        own_week = cell.week if cell.entrant.method.sees_own_week else None
        return self._fitted(cell.entrant, cell.holds_out, own_week)

    def _fit(self, entrant: Entrant, holds_out: bool, own_week: Week | None) -> _TimedFit:
        study, weeks = self._study, self._bucket.train
        history, indexing = self._training_history(holds_out, entrant.deleted)
        if entrant.options.is_trained:
            share = study.options.held_out if holds_out else 0.0
            options = study.recipe.baseline(entrant.name)
            stored = trained_model(study.workspace, options, weeks, share)
            fitted = FittedMethod(stored.predictor, history.hashtags["hashtag"])
            return _TimedFit(fitted, stored.manifest.seconds, stored.manifest.device)
        model, fitting = self._model(entrant.options, holds_out, entrant.deleted)
        through = self._history(self._load(*weeks, own_week)) if own_week else history
        method = entrant.method
        backtest = Backtest(
            ranking(entrant.options, through, model, method.predictor_class), history.posts
        )
        encoding = self._vectors.seconds(*weeks) if self._vectors else 0
        seconds = None if encoding is None else encoding + indexing + fitting
        device = resolve_device(study.workspace.settings.device) if self._vectors else "cpu"
        return _TimedFit(backtest.under(method.protocol), seconds, device)

    def _learn(
        self, options: MethodOptions, holds_out: bool, deleted: float
    ) -> tuple["RankerModel | None", float]:
        history, _ = self._training_history(holds_out, deleted)
        weeks = self._bucket.train if options.is_learned else ()
        drafts = {str(week): self._drafts(week, history.posts) for week in weeks}
        return _timed(learn, options, history, drafts)

    def _drafts(self, week: Week, posts: pl.DataFrame) -> Drafts:
        """Of those of the week's posts that are among `posts`."""
        drafts = drafts_in(self._study.state, week, self._study.filtered(week).files["posts"])
        return drafts.renumbered(posts.filter(week=str(week))["place_in_week"].to_numpy())

    def _build_history(self, holds_out: bool, deleted: float) -> tuple[History, float]:
        """Shards built from just the posts that may be seen, and the seconds that took."""
        places = self._train if holds_out else np.arange(self._whole.rows.height)
        if deleted:  # one order for every share, so that each deletion includes the smaller ones
            count = int(deleted * len(places))
            places = np.sort(np.random.default_rng(0).permutation(places)[count:])
        return _timed(self._history, self._whole.at(places))

    def _history(self, posts: Posts) -> History:
        ends = posts.rows["week"].rle().struct.field("len").cum_sum().to_list()
        weekly = np.split(posts.vectors, ends[:-1]) if self._vectors else []
        return history_in_memory(posts.rows, weekly, self._study.workspace.settings)

    def _test_posts(self, week: Week | None) -> Posts:
        posts = self._load(week) if week else self._whole.at(self._held_out)
        if posts.rows.is_empty():
            raise UsageError(
                f"No post of {span(list(self._bucket.train))} was held out for NT.",
                "Raise `held_out` under [study].",
            )
        return posts.at(sample_of(self._study, posts.rows))

    def _load(self, *weeks: Week) -> Posts:
        rows = pl.concat(map(self._rows, weeks))
        no_vectors = np.empty((rows.height, 0), dtype=np.float16)
        return Posts(rows, self._vectors.of(*weeks) if self._vectors else no_vectors)

    def _rows(self, week: Week) -> pl.DataFrame:
        study = self._study
        rows = study.posts(week).with_row_index("place_in_week")
        if not self._is_learned:
            return rows
        return with_its_words(study.workspace.week(week), study.filtered(week), rows)


def _timed(work: Callable[..., Result], *arguments: object) -> tuple[Result, float]:
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def _neighbours(cell: Cell) -> int:
    """How wide a search its votes take. The learned ranker searches in batches of its own."""
    options = cell.entrant.options
    return 1 if options.is_learned else getattr(options, "neighbours", 1)
