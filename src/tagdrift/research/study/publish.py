"""The report, its curves and the lists of posts: put in a store, and copied out of it."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from operator import methodcaller
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl
from markupsafe import Markup

from tagdrift.digests import digest
from tagdrift.errors import WorkspaceError
from tagdrift.evaluation.bootstrap import RESAMPLES
from tagdrift.evaluation.buckets import Setting
from tagdrift.evaluation.options import CUTOFFS
from tagdrift.reports.cells import harmless
from tagdrift.reports.files import export_files
from tagdrift.reports.pages import render
from tagdrift.research.study.design import Study
from tagdrift.research.study.gather import Kept, encoder_label, gather, kept_scores, predictions_of
from tagdrift.research.study.report.figures import figures_of
from tagdrift.research.study.report.findings import findings_of
from tagdrift.research.study.report.formats import as_csv, as_latex
from tagdrift.research.study.report.results import Results
from tagdrift.research.study.report.tables import tables_of
from tagdrift.research.study.report.terms import terms_of
from tagdrift.research.study.run import sample_of, split_off
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import Writer, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking import reports
from tagdrift.tracking.colours import curve_colour
from tagdrift.weeks import Week, span

_CURVE_METRICS = [*(f"recall_at_{k}" for k in CUTOFFS), "unseen_share", "posts_scored"]


@retry_on_swap
def publish_report(study: Study, failed: Sequence[str] = ()) -> Results:
    """Replaces the preset's report with one made of all the scores that are current."""
    now = study.again()
    kept = kept_scores(now)
    results = gather(now, kept, failed)
    if not results.panels:
        raise WorkspaceError("No job of the study has finished.", "See the errors above.")
    with reports.report_store(now.workspace, now.preset).writing() as writer:
        _publish(now, writer, kept, results)
    return results


@retry_on_swap
def export(workspace: Workspace, preset: str, folder: Path) -> None:
    store = reports.report_store(workspace, preset)
    parts = (store.read(part, reports.StudyFiles) for part in (reports.REPORT, reports.LISTINGS))
    paths = {role: store.path(part, role) for part in parts if part for role in part.files}
    export_files({role: partial(_copy, path) for role, path in paths.items()}, folder)


def _copy(path: Path, target: BinaryIO) -> None:
    with path.open("rb") as file:
        shutil.copyfileobj(file, target)


def report_files(results: Results) -> dict[str, str]:
    """By path: one page that needs nothing else, and its tables and figures apart.

    None holds a post's text, id or author.
    """
    tables, figures = tables_of(results), figures_of(results)
    documents = {f"figures/{name}.svg": svg for name, svg in figures.items()}
    for table in (table for section in tables.values() for table in section):
        documents[f"tables/{table.name}.csv"] = as_csv(table)
        documents[f"tables/{table.name}.tex"] = as_latex(table)

    page = render(
        "tagdrift.research",
        "study.html",
        results=results,
        weeks=span([results.buckets[0].train[0], results.buckets[-1].test[-1]]),
        findings=findings_of(results),
        terms=terms_of(results),
        tables=tables,
        figures={name: Markup(svg[svg.index("<svg") :]) for name, svg in figures.items()},
        resamples=RESAMPLES,
    )
    return {"report.html": page, **documents}


def _publish(study: Study, writer: Writer, kept: Kept, results: Results) -> None:
    def inputs(now: Study) -> str:
        return digest([now.filtered(week).posts_file for week in now.weeks])

    shared: dict[str, Any] = {"fingerprint": inputs(study), "weeks": study.weeks}
    files = {
        path: writer.add(Path(path).name, methodcaller("write", text.encode()))
        for path, text in report_files(results).items()
    }
    files["results.parquet"] = writer.add("results.parquet", results.scores.write_parquet)
    writers: dict[str, Callable[[BinaryIO], object]] = {
        "predictions.parquet": _predictions(study, kept).write_parquet,
        "post-ids.csv": pl.concat(_splits(study)).write_csv,
    }
    listings = {name: writer.add(name, write) for name, write in writers.items()}
    manifests: dict[str, Manifest] = {
        reports.REPORT: reports.StudyReport(
            **shared,
            files=files,
            parameters=_protocol(study) | {"weeks": span(study.weeks)},
            headlines=list(_headlines(results)),
            findings=[(finding.claim, finding.evidence) for finding in findings_of(results)],
            terms=terms_of(results),
        ),
        reports.LISTINGS: reports.StudyFiles(**shared, files=listings),
    }
    for method, setting in product(results.methods, Setting):
        if points := _points(results, method, setting):
            parameters = {"method": method, "setting": setting} | results.entries[method].parameters
            manifests[reports.curve_name(f"{method}.{setting.name.lower()}")] = reports.StudyCurve(
                **shared,
                name=f"{method} {setting}",
                parameters=parameters | _protocol(study),
                points=points,
                colour=curve_colour(method, setting),
            )
    for name, manifest in manifests.items():
        writer.publish(name, manifest, lambda: inputs(study.again()))
    writer.retract(*writer.store.read_all(Manifest).keys() - manifests.keys())


def _protocol(study: Study) -> dict[str, str]:
    options = study.options.model_dump(include={"train_weeks", "test_weeks", "held_out"})
    protocol = {"preset": study.preset, "first_week": study.weeks[0], **options}
    return {name: str(value) for name, value in protocol.items()}


def _headlines(results: Results) -> Iterator[reports.Headline]:
    for method, setting in product(results.methods, Setting):
        panel = results.panel_of(method)
        if panel and (at_5 := panel.recall(method, setting)):
            at_1 = panel.recall(method, setting, 1)
            assert at_1
            names = ("recall_at_1", "recall_at_5", "low", "high")
            shares = (round(percent / 100, 9) for percent in (at_1.value, *at_5))
            figures = dict(zip(names, shares, strict=True))
            buckets = len(panel.buckets)
            yield reports.Headline(method=method, setting=setting, buckets=buckets, **figures)


def _points(results: Results, method: str, setting: Setting) -> dict[Week, dict[str, float]]:
    """Held-out posts are placed at their bucket's last training week."""
    return {
        Week(row["test_week"] or results.buckets[row["bucket"] - 1].train[-1]): {
            name: row[name] for name in _CURVE_METRICS
        }
        for row in results.rows(method=method, setting=setting).iter_rows(named=True)
    }


def _predictions(study: Study, kept: Kept) -> pl.DataFrame:
    return pl.concat(
        predictions_of(study, cell, tested).select(
            pl.lit(cell.entrant.name).alias("method"),
            pl.lit(encoder_label(study, cell.entrant.encoder), pl.String).alias("encoder"),
            pl.lit(cell.label(setting)).alias("setting"),
            pl.lit(cell.bucket.number).alias("bucket"),
            pl.all(),
        )
        for cell, tested in kept.items()
        if cell.keeps_predictions
        for setting in cell.settings
    )


def _splits(study: Study) -> Iterator[pl.DataFrame]:
    for bucket in study.buckets:
        rows = study.posts(*bucket.train)
        train, held_out = split_off(study, rows)
        split = np.full(rows.height, "duplicate", dtype=object)
        split[train], split[held_out] = "train", "held_out"
        yield _listing(rows, bucket.number, split.tolist())
        for week in bucket.test:
            rows = study.posts(week)
            split = np.full(rows.height, "unscored", dtype=object)
            split[sample_of(study, rows)] = "test"
            yield _listing(rows, bucket.number, split.tolist())


def _listing(rows: pl.DataFrame, bucket: int, split: list[str]) -> pl.DataFrame:
    return harmless(rows.select("id", "week", bucket=pl.lit(bucket), split=pl.Series(split)))
