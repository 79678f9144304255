"""Every kept score of a study, whichever run made it, gathered for the report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.encoders.options import STATIC, is_static, source_model
from tagdrift.evaluation.buckets import Setting
from tagdrift.evaluation.evaluator import metrics, outcomes, recall_by_post
from tagdrift.evaluation.options import CUTOFFS, HEADLINE
from tagdrift.research.study.design import Cell, Study, StudyScore
from tagdrift.research.study.options import NEURAL_METHODS
from tagdrift.research.study.recipe import SERVED, Entrant
from tagdrift.research.study.report.results import (
    OTHER_METRICS,
    SCORES,
    Entry,
    Results,
    TestSet,
    describe,
)
from tagdrift.storage.tables import load_posts
from tagdrift.tracking.records import as_used_by
from tagdrift.weeks import span

# Of the metrics against the first bucket's hashtags: those that are reported, and as what.
_REPORTED = {
    **{name: name for name in OTHER_METRICS},
    f"{HEADLINE}_seen": f"{HEADLINE}_old",
    f"{HEADLINE}_unseen": f"{HEADLINE}_new",
    "unseen_share": "new_share",
}

Kept = dict[Cell, StudyScore]


def kept_scores(study: Study) -> Kept:
    entrants = study.recipe.entrants
    cells = (cell for entrant in entrants for cell in study.cells(entrant, study.buckets))
    return {cell: tested for cell in cells if (tested := study.kept(cell))}


def predictions_of(study: Study, cell: Cell, tested: StudyScore) -> pl.DataFrame:
    return load_posts(study.store(cell.entrant.job, cell.bucket), tested, "predictions")


def gather(study: Study, kept: Kept, failed: Sequence[str] = ()) -> Results:
    old = study.posts(*study.buckets[0].train)["hashtags"].explode().unique()
    by_post: dict[tuple[str, Setting], dict[TestSet, NDArray[np.float64]]] = defaultdict(dict)
    rows: list[dict[str, object]] = []
    for cell, tested in kept.items():
        figures = dict(tested.metrics)
        if cell.keeps_predictions:
            found = _outcomes(predictions_of(study, cell, tested), old)
            recalls = np.column_stack([recall_by_post(found, k) for k in CUTOFFS])
            for setting in cell.settings:
                by_post[cell.entrant.name, setting][cell.week or cell.bucket.number] = recalls
            since_first = metrics(found).items()
            figures |= {_REPORTED[name]: value for name, value in since_first if name in _REPORTED}
        rows += _rows(study, cell, tested, figures)
    return Results(
        preset=study.preset,
        buckets=study.buckets,
        corpus=describe(study.buckets, study.posts),
        scores=pl.DataFrame(rows, schema=SCORES),
        by_post=dict(by_post),
        entries={cell.entrant.name: _entry(study, cell.entrant) for cell in kept},
        held_out=study.options.held_out,
        max_posts=study.recipe.max_posts,
        failed=failed,
    )


def encoder_label(study: Study, encoder: str | None) -> str | None:
    if encoder in NEURAL_METHODS:
        return f"fine-tuned {encoder}"
    model = study.workspace.settings.encoder.model if encoder == SERVED else encoder
    return model and _without_path(model)


def _without_path(model: str) -> str:
    """A report is handed on, and where a model lies on this machine is no one's business."""
    if is_static(model) and model != STATIC:
        return f"{STATIC}:{_without_path(source_model(model))}"
    return Path(model).name if Path(model).is_absolute() else model


def _entry(study: Study, entrant: Entrant) -> Entry:
    encoder = encoder_label(study, entrant.encoder)
    # The bucket decides the window.
    options = entrant.options.model_dump(exclude={"weeks", "years", "window_posts"})
    used = as_used_by(entrant.name, options)
    parameters = {name: _without_path(str(value)) for name, value in used.items()}
    return Entry(parameters | ({"encoder": encoder} if encoder else {}), encoder)


def _outcomes(predictions: pl.DataFrame, old: pl.Series) -> pl.DataFrame:
    ranked = predictions.select(hashtag="predicted").with_row_index("query").explode("hashtag")
    return outcomes(ranked.drop_nulls(), predictions["hashtags"], old)


def _rows(
    study: Study, cell: Cell, tested: StudyScore, figures: dict[str, float]
) -> Iterator[dict[str, object]]:
    entrant, parameters = cell.entrant, cell.entrant.options.model_dump()
    settings: list[str | None] = list(map(cell.label, cell.settings))
    for setting in settings or [None]:
        yield {
            **{name: value for name, value in (parameters | figures).items() if name in SCORES},
            "posts_scored": int(figures["posts_scored"]),
            "part": entrant.part,
            "method": entrant.name,
            "encoder": encoder_label(study, entrant.encoder),
            "deleted": float(entrant.deleted),
            "setting": setting,
            "bucket": cell.bucket.number,
            "train_weeks": span(list(cell.bucket.train)),
            "test_week": cell.week and str(cell.week),
            "update_seconds": tested.update_seconds,
            "device": tested.device,
        }
