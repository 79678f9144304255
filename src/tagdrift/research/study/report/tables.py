"""The report's tables. Recall is in percent throughout."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import fmean

import polars as pl

from tagdrift.evaluation.buckets import Setting
from tagdrift.evaluation.options import CUTOFFS, HEADLINE, YARDSTICK
from tagdrift.methods.registry import METHODS
from tagdrift.research.study.report import comparisons
from tagdrift.research.study.report.comparisons import GAP, METHOD, numbered, scope, where
from tagdrift.research.study.report.formats import SIGNED, Column, Table, Value
from tagdrift.research.study.report.results import OTHER_METRICS, RETRAINED, Panel, Results
from tagdrift.weeks import span

TEMPORAL = (Setting.STATIC, Setting.ADAPTED)
_RECALLS = [(setting, k) for setting in Setting for k in reversed(CUTOFFS)]


def tables_of(results: Results) -> dict[str, list[Table]]:
    """By section of the report."""
    panels, later = results.panels, results.later_panels

    def each(panels: list[Panel], *makers: Callable[[Results, int, Panel], Table]) -> list[Table]:
        return [
            make(results, place, panel) for place, panel in enumerate(panels) for make in makers
        ]

    return {
        "standings": each(panels, comparisons.standings),
        "main": each(panels, _main, comparisons.differences),
        "adapting": each(later, comparisons.adapting),
        "random_split": each(panels, comparisons.random_split),
        "metrics": each(panels, _other_metrics),
        "daily": [_refreshed(results, results.refresh_panel)] if results.refresh_panel else [],
        "year": [_weekly(results)],
        "grid": [grid(results, method) for method in grid_methods(results)],
        "overlap": [_turnover(results), _overlap(results)] if results.corpus.months[1:] else [],
        "novelty": each(later, _novelty),
        "ranking": [ranking(results)],
        "encoders": each(results.encoder_panels, _encoders),
        "deletion": [deletion(results)],
        "cost": [cost(results)],
        "corpus": [_corpus(results), _buckets(results)],
    }


def grid_methods(results: Results) -> list[str]:
    """Those of which some bucket was tested on weeks outside the three settings."""
    extra = set(results.rows().filter(pl.col("setting").is_null())["method"])
    return [method for method in results.distinct_methods if method in extra]


def grid(results: Results, method: str) -> Table:
    weeks = results.test_weeks
    found = results.rows(method=method).select("bucket", "test_week", 100 * pl.col(HEADLINE))
    recall = {(bucket, week): value for bucket, week, value in found.iter_rows()}
    rows: list[list[Value]] = [
        [span(list(bucket.train)), *(recall.get((bucket.number, week)) for week in weeks)]
        for bucket in results.buckets
    ]
    caption = f"Recall@5 of `{method}`: every training bucket against every test week."
    return Table(f"grid-{method}", caption, [Column("Trained on"), *map(Column, weeks)], rows)


def ranking(results: Results) -> Table:
    rows = results.rows("ranking")
    sizes, rankers = rows["neighbours"].unique().sort(), rows["ranker"].unique(maintain_order=True)
    body: list[list[Value]] = [
        [ranker, *(results.mean("ranking", ranker=ranker, neighbours=k) for k in sizes)]
        for ranker in rankers
    ]
    columns = [Column("Ranker"), *(Column(f"K={k}") for k in sizes)]
    return Table("ranking", "Recall@5 in Tw/A, by K and ranker.", columns, body, marks_best=True)


def deletion(results: Results) -> Table:
    def whole(method: str) -> list[Value]:
        recalls = (results.mean(method=method, setting=setting) for setting in TEMPORAL)
        return [method, "none", *recalls, None]

    body, intact = [whole(YARDSTICK)], results.mean(method=YARDSTICK, setting=Setting.ADAPTED)
    for share in results.rows("deletion")["deleted"].unique().sort():
        static, adapted = (results.mean("deletion", deleted=share, setting=s) for s in TEMPORAL)
        kept = 100 * adapted / intact if intact and adapted is not None else None
        body.append([YARDSTICK, f"{100 * share:g}%", static, adapted, kept])
    body += [whole(method) for method in results.panels[0].methods if method in RETRAINED]
    columns = [METHOD, Column("Deleted"), *map(Column, TEMPORAL)]
    columns.append(Column("Share of Tw/A kept", form=".0f"))
    return Table("deletion", "Recall@5 with a random share of the store deleted.", columns, body)


def cost(results: Results) -> Table:
    panel = results.fullest_panel
    body: list[list[Value]] = []
    for method in panel.methods:
        rows = results.rows(method=method, setting=Setting.ADAPTED).filter(_is_tested_in(panel))
        seconds = rows["update_seconds"].drop_nulls().to_list()
        recall = panel.recall(method, Setting.ADAPTED)
        devices = ", ".join(rows["device"].replace({"cuda": "GPU", "cpu": "CPU"}).unique().sort())
        body.append([method, devices, fmean(seconds) if seconds else None, recall and recall.value])
    columns = [METHOD, Column("Ran on"), Column("Seconds", form=",.2f"), Column("Recall@5")]
    buckets = scope(results, panel)
    caption = f"The mean cost of an update with a bucket, and Tw/A recall, on {buckets}."
    return Table("cost", caption, columns, body, where=where(results, panel))


def _recall_table(name: str, caption: str, panel: Panel, first: Column, labels: list[str]) -> Table:
    rows: list[list[Value]] = [
        [label, *(panel.recall(method, setting, k) for setting, k in _RECALLS)]
        for label, method in zip(labels, panel.methods, strict=True)
    ]
    columns = [first, *(Column(f"R@{k}", setting) for setting, k in _RECALLS)]
    return Table(name, caption, columns, rows, marks_best=True)


def _main(results: Results, place: int, panel: Panel) -> Table:
    caption = f"Recall in percent on {scope(results, panel)}, with 95% intervals."
    return _recall_table(numbered("main", place), caption, panel, METHOD, panel.methods)


def _encoders(results: Results, place: int, panel: Panel) -> Table:
    caption = f"Recall of the `{YARDSTICK}` recipe by encoder, on {scope(results, panel)}."
    labels = [str(results.entries[method].encoder) for method in panel.methods]
    table = _recall_table(numbered("encoders", place), caption, panel, Column("Encoder"), labels)
    first, *others = ((method, Setting.ADAPTED) for method in panel.methods)
    gaps = [None, *(panel.gap(other, first) for other in others)]
    return replace(
        table,
        columns=[*table.columns, Column(GAP, Setting.ADAPTED, SIGNED)],
        rows=[[*row, gap] for row, gap in zip(table.rows, gaps, strict=True)],
        where=where(results, panel),
    )


def _other_metrics(results: Results, place: int, panel: Panel) -> Table:
    shared = replace(results, scores=results.scores.filter(_is_tested_in(panel)))
    mean = partial(shared.mean, setting=Setting.ADAPTED)
    rows: list[list[Value]] = [
        [method, *(mean(metric=metric, method=method) for metric in OTHER_METRICS)]
        for method in panel.methods
    ]
    caption = f"In percent, in Tw/A, on {scope(results, panel)}."
    columns = [METHOD, *map(Column, OTHER_METRICS.values())]
    return Table(numbered("metrics", place), caption, columns, rows, marks_best=True)


def _refreshed(results: Results, panel: Panel) -> Table:
    weekly = panel.methods[0], Setting.ADAPTED
    rows: list[list[Value]] = [
        [
            method,
            METHODS[method].setting,
            *(panel.recall(method, Setting.ADAPTED, k) for k in reversed(CUTOFFS)),
            None if method == weekly[0] else panel.gap((method, Setting.ADAPTED), weekly),
        ]
        for method in panel.methods
    ]
    recalls = (Column(f"R@{k}") for k in reversed(CUTOFFS))
    columns = [METHOD, Column("Setting"), *recalls, Column("Gain in R@5", form=SIGNED)]
    return Table("daily", f"Recall in percent, on {scope(results, panel)}.", columns, rows)


def _weekly(results: Results) -> Table:
    pairs = [(setting, method) for setting in TEMPORAL for method in results.distinct_methods]
    rows: list[list[Value]] = [
        [week, *(results.mean(method=m, setting=s, test_week=week) for s, m in pairs)]
        for week in results.test_weeks
    ]
    columns = [Column("Test week"), *(Column(method, setting) for setting, method in pairs)]
    return Table("weekly", "Recall@5 in each test week.", columns, rows)


def _turnover(results: Results) -> Table:
    rows: list[list[Value]] = [
        [f"{lag} month{'s' * (lag > 1)}", 100 * (1 - share)]
        for lag, share in results.corpus.overlap_after.items()
    ]
    caption = "Of a month's distinct hashtags, the mean percentage not used so long before."
    return Table("turnover", caption, [Column("Before"), Column("Not used then", form=".0f")], rows)


def _overlap(results: Results) -> Table:
    months, overlap = results.corpus.months, 100 * results.corpus.overlap
    rows = [[month, *shares] for month, shares in zip(months, overlap.tolist(), strict=True)]
    caption = "Of each month's distinct hashtags, the percentage also used in each other month."
    return Table("overlap", caption, [Column("Month"), *map(Column, months)], rows)


def _novelty(results: Results, place: int, panel: Panel) -> Table:
    shared = replace(results, scores=results.scores.filter(_is_tested_in(panel)))
    kinds = {"old": "Old hashtags", "new": "New hashtags"}
    pairs = [(kind, setting) for kind in kinds for setting in TEMPORAL]

    def row(method: str) -> list[Value]:
        mean = partial(shared.mean, method=method)
        recalls = (mean(metric=f"{HEADLINE}_{kind}", setting=setting) for kind, setting in pairs)
        return [method, *recalls, mean(metric="new_share", setting=Setting.ADAPTED)]

    columns = [METHOD, *(Column(setting, kinds[kind]) for kind, setting in pairs)]
    columns.append(Column("Share new", form=".0f"))
    caption = f"Recall@5 on old and new hashtags, on {scope(results, panel)}."
    return Table(numbered("novelty", place), caption, columns, list(map(row, panel.methods)))


def _is_tested_in(panel: Panel) -> pl.Expr:
    weeks = [str(week) for bucket in panel.buckets for week in bucket.test]
    return pl.col("test_week").is_in(weeks)


def _corpus(results: Results) -> Table:
    rows = list(results.corpus.statistics.items())
    columns = [Column("Statistic"), Column("Value", form=".2f")]
    return Table("corpus", "The posts of the study, after filtering.", columns, rows)


def _buckets(results: Results) -> Table:
    rows: list[list[Value]] = [
        [
            bucket.number,
            span(list(bucket.train)),
            facts.training_posts,
            facts.hashtags,
            span(list(bucket.test)),
            facts.test_posts,
            " ".join(f"#{hashtag}" for hashtag in facts.leading),
        ]
        for bucket, facts in zip(results.buckets, results.corpus.buckets, strict=True)
    ]
    columns = [
        Column("Bucket"),
        *(Column(label, "Training") for label in ("Weeks", "Posts", "Hashtags")),
        *(Column(label, "Test") for label in ("Weeks", "Posts")),
        Column("Most used in training"),
    ]
    caption = "The buckets. A hashtag is named only if several authors used it."
    return Table("buckets", caption, columns, rows)
