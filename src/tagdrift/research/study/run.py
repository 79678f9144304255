"""One job of a study: a method is fitted on a bucket, and each score is kept as it is made."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.errors import UsageError
from tagdrift.evaluation.evaluator import metrics, outcomes, sample_by_id
from tagdrift.evaluation.options import CUTOFFS
from tagdrift.evaluation.protocols import DayByDay, TextOnly
from tagdrift.evaluation.splits import without_held_out
from tagdrift.methods.interface import History, Predictor, Queries
from tagdrift.methods.options import (
    KNN_DAILY,
    KNN_TEXT,
    BaselineOptions,
    KnnOptions,
    LearnedOptions,
    MostCommonOptions,
)
from tagdrift.methods.registry import fit, learn, ranking, rankings
from tagdrift.neural.devices import resolve_device
from tagdrift.pipeline.history import history_in_memory
from tagdrift.pipeline.training.baselines import trained_model
from tagdrift.research.study.design import Cell, Job, Study
from tagdrift.research.study.store import Tested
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
class Fit:
    predictor: Predictor
    seen: pl.Series  # the hashtags of its training weeks
    seconds: float | None
    device: str


@retry_on_swap
def run_job(study: Study, job: Job) -> int:
    """Makes the job's scores that are not kept, and returns how many.

    A baseline's job reads only the filtered posts, and writes only its model and its own store.
    """

    pin_named(study, job.cells[0].entrant.encoder)
    with study.store(job.name, job.bucket).writing() as writer:
        now = study.again()
        due = now.due(job)
        if due:
            _Run(now, job, writer).score(due)
        return len(due)


def split_off(study: Study, rows: pl.DataFrame) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where a bucket's non-temporal training posts and held-out posts are among its `rows`."""
    train, held_out = without_held_out(rows.with_row_index("place"), study.options.held_out)
    return train["place"].to_numpy().astype(np.intp), held_out["place"].to_numpy().astype(np.intp)


def sample_of(study: Study, rows: pl.DataFrame) -> NDArray[np.intp]:
    return sample_by_id(rows, study.recipe.max_posts or rows.height)


class _Run:
    def __init__(self, study: Study, job: Job, writer: Writer) -> None:
        self._study, self._bucket, self._writer = study, job.bucket, writer
        encoder = job.cells[0].entrant.encoder
        self._vectors = WeekVectors(study, encoder) if encoder else None
        self._whole = self._load(*job.bucket.train)
        self._train, self._held_out = split_off(study, self._whole.rows)
        self._stores = cache(self._store)
        self._learnt = cache(self._learn)  # `knn`'s three methods share their weights
        self._fitted: dict[tuple[str, bool, Week | None], Fit] = {}

    def score(self, cells: Sequence[Cell]) -> None:
        # The widest search first, so that the others are cut from it.
        ordered = sorted(cells, key=lambda cell: (cell.week or "", -_neighbours(cell)))
        for week, group in groupby(ordered, key=lambda cell: cell.week):
            together, test = list(group), self._test_posts(week)
            step = _NEIGHBOURS_AT_ONCE // _neighbours(together[0])
            batches = zip(*self._predict(together, test, step), strict=True)
            for cell, predicted in zip(together, batches, strict=True):
                self._keep(cell, test.rows, pl.concat(predicted))

    def _predict(self, cells: list[Cell], test: Posts, step: int) -> Iterator[list[pl.DataFrame]]:
        for first in range(0, test.rows.height, step):
            queries = Queries.of(test.rows.slice(first, step), test.vectors[first : first + step])
            found = (self._fit(cell).predictor.predict(queries, max(CUTOFFS)) for cell in cells)
            yield [each.with_columns(pl.col("query") + first) for each in found]

    def _keep(self, cell: Cell, test: pl.DataFrame, predicted: pl.DataFrame) -> None:
        study, writer, fitted = self._study, self._writer, self._fit(cell)
        files = {}
        if cell.keeps_predictions:
            lists = predicted.group_by("query").agg(predicted="hashtag")
            listing = (
                test.select("id", "week", "hashtags")
                .with_row_index("query")
                .join(lists, on="query", how="left", maintain_order="left")
                .select("id", "week", "hashtags", pl.col("predicted").fill_null([]))
            )
            files["predictions"] = writer.add("predictions.parquet", listing.write_parquet)
        manifest = Tested(
            fingerprint=study.fingerprint(cell),
            files=files,
            weeks=study.weeks_of(cell),
            metrics=metrics(outcomes(predicted, test["hashtags"], fitted.seen)),
            update_seconds=fitted.seconds,
            device=fitted.device,
        )
        writer.publish(cell.name, manifest, partial(_wanted_now, study, cell))

    def _fit(self, cell: Cell) -> Fit:
        entrant = cell.entrant
        key = entrant.name, cell.holds_out, cell.week if entrant.name == KNN_DAILY else None
        if key not in self._fitted:
            self._fitted[key] = self._fit_afresh(cell)
        return self._fitted[key]

    def _fit_afresh(self, cell: Cell) -> Fit:
        study, options = self._study, cell.entrant.options
        history, indexing = self._stores(cell.holds_out, cell.entrant.deleted)
        seen = history.hashtags["hashtag"]
        if isinstance(options, BaselineOptions):
            share = study.options.held_out if cell.holds_out else 0.0
            model = trained_model(study.workspace, options, list(self._bucket.train), share)
            return Fit(model.predictor, seen, model.manifest.seconds, model.manifest.device)
        encoding = self._vectors.seconds(*self._bucket.train) if self._vectors else 0
        if isinstance(options, MostCommonOptions):
            predictor, fitting = _timed(fit, options, history)
        else:
            weights, fitting = self._learnt(options, cell.holds_out, cell.entrant.deleted)
            predictor = self._under_protocol(cell, options, history, weights)
        seconds = None if encoding is None else encoding + indexing + fitting
        device = resolve_device(study.workspace.settings.device) if self._vectors else "cpu"
        return Fit(predictor, seen, seconds, device)

    def _learn(
        self, options: KnnOptions | LearnedOptions, holds_out: bool, deleted: float
    ) -> tuple["RankerModel | None", float]:
        return _timed(learn, options, self._stores(holds_out, deleted)[0])

    def _under_protocol(
        self,
        cell: Cell,
        options: KnnOptions | LearnedOptions,
        history: History,
        weights: "RankerModel | None",
    ) -> Predictor:
        if cell.entrant.name == KNN_DAILY and cell.week:
            through = self._history(self._load(*self._bucket.train, cell.week))
            return DayByDay(through, rankings(options, through, weights))
        predictor = ranking(options, history, weights)
        return TextOnly(predictor) if cell.entrant.name == KNN_TEXT else predictor

    def _store(self, holds_out: bool, deleted: float) -> tuple[History, float]:
        """Shards built anew from just the posts that may be seen, and the seconds that took."""
        places = self._train if holds_out else np.arange(self._whole.rows.height)
        if deleted:  # one order for every share, so that each deletion includes the smaller ones
            doomed = int(deleted * len(places))
            places = np.sort(np.random.default_rng(0).permutation(places)[doomed:])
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
        rows = self._study.posts(*weeks)
        no_vectors = np.empty((rows.height, 0), dtype=np.float16)
        return Posts(rows, self._vectors.of(*weeks) if self._vectors else no_vectors)


def _timed(work: Callable[..., Result], *arguments: object) -> tuple[Result, float]:
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def _neighbours(cell: Cell) -> int:
    options = cell.entrant.options
    return options.neighbours if isinstance(options, KnnOptions) else 1


def _wanted_now(study: Study, cell: Cell) -> str:
    return study.again().fingerprint(cell)
