"""What a study found. Each finding is read off one table. Backticks mark a method's name."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from tagdrift.evaluation.buckets import Setting
from tagdrift.evaluation.estimates import Estimate
from tagdrift.evaluation.options import YARDSTICK
from tagdrift.methods.options import KNN, KNN_TEXT
from tagdrift.research.study.report.comparisons import BEST, GAP, RECALL, minus
from tagdrift.research.study.report.formats import Table, TableCell
from tagdrift.research.study.report.results import RETRAINED, Results
from tagdrift.research.study.report.tables import tables_of

NT, STATIC, ADAPTED = Setting
_OURS = f"`{YARDSTICK}`"
_VERBS = {1: "beats", 0: "cannot be told from", -1: "loses to"}
_SMALL = 2  # points. A difference whose whole interval is within this is no difference


class Finding(NamedTuple):
    table: str  # the name of the one that holds its every number
    claim: str
    evidence: str


def findings_of(results: Results) -> list[Finding]:
    if not results.panel_of(YARDSTICK):
        return []
    tables = tables_of(results)
    standings = tables["standings"]
    return [
        *_winner(standings),
        *_served(standings),
        *_retraining(standings),
        *_below_most_common(standings),
        *chain.from_iterable(map(_adaptation, tables["adapting"][:1])),
        *_random_split(tables["random_split"][0]),
        *chain.from_iterable(map(_novelty, tables["novelty"][:1])),
        *chain.from_iterable(map(_turnover, tables["overlap"][:1])),
        *_ranking(tables["ranking"][0]),
        *_encoders(tables["encoders"]),
        *_deletion(tables["deletion"][0]),
        *_cost(tables["cost"][0]),
    ]


def _points(gap: TableCell) -> str:
    return f"{gap} points, 95% interval {gap.interval.strip('[]').replace(',', ' to')}"


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _named(method: str) -> str:
    return f"`{KNN}`, the method that is served," if method == KNN else f"`{method}`"


def _firsts(tables: list[Table], labels: Sequence[str]) -> Iterator[tuple[Table, list[str]]]:
    """Each row that is wanted, with the first table that has it, which covers the most buckets."""
    left = list(labels)
    for table in tables:
        if found := [label for label in left if label in table.labels]:
            left = [label for label in left if label not in found]
            yield table, found


def _winner(standings: list[Table]) -> Iterator[Finding]:
    table = max(standings, key=lambda table: len(table.rows))
    best, *others = table.labels
    if others:
        close = [f"`{method}`" for method in others if not table.cell(method, BEST).sign]
        doubt = f", but cannot be told from {_listed(close)}" if close else ""
        scores = [f"`{method}` {table.cell(method, RECALL)}%" for method in table.labels]
        yield Finding(
            table.name,
            f"{_named(best)} has the highest recall{doubt}.",
            f"Updated with each bucket{table.where}, recall@5 is: {_listed(scores)}.",
        )


def _served(standings: list[Table]) -> Iterator[Finding]:
    for table, _ in _firsts(standings, [KNN_TEXT]):
        if gap := table.cell(KNN_TEXT, minus(YARDSTICK)):
            ours, theirs = (table.cell(method, RECALL) for method in (KNN_TEXT, YARDSTICK))
            yield Finding(
                table.name,
                f"Without the author, the served method {_VERBS[gap.sign]} {_OURS}.",
                f"`{KNN_TEXT}` reaches {ours}% against {theirs}%{table.where} ({_points(gap)}).",
            )


def _retraining(standings: list[Table]) -> Iterator[Finding]:
    for table, methods in _firsts(standings, RETRAINED):
        gaps = {f"`{m}`": gap for m in methods if (gap := table.cell(m, minus(YARDSTICK)))}
        rivals = {sign: [m for m, gap in gaps.items() if gap.sign == -sign] for sign in _VERBS}
        if verdicts := [f"{_VERBS[sign]} {_listed(ms)}" for sign, ms in rivals.items() if ms]:
            scores = [
                f"{name} {table.cell(name.strip('`'), RECALL)}% ({_points(gap)})"
                for name, gap in gaps.items()
            ]
            ours = table.cell(YARDSTICK, RECALL)
            yield Finding(
                table.name,
                f"Against retraining, {_OURS} {', and '.join(verdicts)}.",
                f"It reaches {ours}%{table.where}, and {_listed(scores)}.",
            )


def _below_most_common(standings: list[Table]) -> Iterator[Finding]:
    for table, methods in _firsts(standings, RETRAINED):
        for method in methods:
            if (gap := table.cell(method, minus("most_common"))) and gap.sign < 1:
                yield Finding(
                    table.name,
                    f"`{method}` {_VERBS[gap.sign]} `most_common`.",
                    f"The difference is {_points(gap)}. Check its training before citing it.",
                )


def _verdict(gap: TableCell, higher: str, lower: str, same: str, unknown: str) -> str:
    assert isinstance(gap.value, Estimate)
    is_small = max(-gap.value.low, gap.value.high) <= _SMALL
    return {1: higher, -1: lower, 0: same if is_small else unknown}[gap.sign]


def _adaptation(table: Table) -> Iterator[Finding]:
    if gap := table.cell(YARDSTICK, GAP):
        adapted, static = (table.cell(YARDSTICK, setting) for setting in (ADAPTED, STATIC))
        swapping = "Swapping in recent posts"
        yield Finding(
            table.name,
            _verdict(
                gap,
                f"{swapping} raises recall.",
                f"{swapping} lowers recall.",
                f"{swapping} leaves recall much the same.",
                f"There are too few posts to tell whether {swapping.lower()} helps.",
            ),
            f"After the first bucket, {_OURS} reaches a recall@5 of {adapted}% from the latest "
            f"bucket and {static}% from the first ({_points(gap)}).",
        )


def _random_split(table: Table) -> Iterator[Finding]:
    if gap := table.cell(YARDSTICK, GAP):
        held_out, later = (table.cell(YARDSTICK, setting) for setting in (NT, ADAPTED))
        test = "A test that ignores time"
        yield Finding(
            table.name,
            _verdict(
                gap,
                f"{test} overstates recall.",
                f"{test} understates recall.",
                f"{test} gives much the same recall.",
                f"There are too few posts to tell whether {test.lower()} misleads.",
            ),
            f"{_OURS} scores {held_out}% on posts held out of its training weeks, and {later}% on "
            f"those that follow ({_points(gap)}).",
        )


def _novelty(table: Table) -> Iterator[Finding]:
    share = table.cell(YARDSTICK, "Share new")
    new, old = (table.cell(YARDSTICK, f"{kind} hashtags {ADAPTED}") for kind in ("New", "Old"))
    if share and new and old:
        yield Finding(
            table.name,
            f"In later buckets, {share}% of a test post's hashtags are not in the first.",
            f"With adaptation, {_OURS} recalls {new}% of those and {old}% of the others.",
        )


def _turnover(table: Table) -> Iterator[Finding]:
    first, middle = table.labels[0], table.labels[(len(table.rows) - 1) // 2]
    soon, late = (table.cell(lag, "Not used then") for lag in (first, middle))
    yield Finding(
        table.name,
        f"{soon}% of a month's distinct hashtags were not used {first} before.",
        f"For {middle} before, it is {late}%." if middle != first else "",
    )


def _ranking(table: Table) -> Iterator[Finding]:
    cells = {
        f"`{ranker}` at {column.label}": recall
        for ranker in table.labels
        for column in table.columns[1:]
        if (recall := table.cell(ranker, column.label))
    }
    if len(cells) > 1:
        best, worst = (pick(cells, key=lambda name: cells[name].number) for pick in (max, min))
        yield Finding(
            table.name,
            f"K and the ranker take {_OURS} from {cells[worst]}% to {cells[best]}%.",
            f"The best is {best}, and the worst {worst}.",
        )


def _encoders(tables: list[Table]) -> Iterator[Finding]:
    others = dict.fromkeys(name for table in tables for name in table.labels[1:])
    for table, names in _firsts(tables, list(others)):
        ours = table.labels[0]
        if gaps := {name: gap for name in names if (gap := table.cell(name, f"{ADAPTED} {GAP}"))}:
            best = max(gaps, key=lambda name: gaps[name].number)
            scores = [f"{name} ({_points(gap)})" for name, gap in gaps.items()]
            yield Finding(
                table.name,
                f"As the encoder, {best} {_VERBS[gaps[best].sign]} {ours}.",
                f"Against {ours}{table.where}: {_listed(scores)}.",
            )


def _deletion(table: Table) -> Iterator[Finding]:
    ours = [row for row in range(len(table.rows)) if table.labels[row] == YARDSTICK]
    steps = [(table.at(row, "Deleted"), table.at(row, ADAPTED)) for row in ours]
    if len(steps) > 1 and (kept := table.at(ours[-1], f"Share of {ADAPTED} kept")):
        (_, whole), *left = steps
        without = [f"{recall}% without {share}" for share, recall in left if recall]
        yield Finding(
            table.name,
            f"With {left[-1][0]} of its store deleted, {_OURS} keeps {kept}% of its recall.",
            f"Recall@5 is {whole}% with every post, {_listed(without)}.",
        )


def _cost(table: Table) -> Iterator[Finding]:
    # `knn_text` shares its update with `knn`, and `most_common` only counts.
    left_out = {"most_common", KNN_TEXT if KNN in table.labels else None}
    costs = {m: s for m in table.labels if m not in left_out and (s := table.cell(m, "Seconds"))}
    if len(costs) > 1:
        quickest, *_, slowest = ordered = sorted(costs, key=lambda method: costs[method].number)
        parts = [f"`{m}` {costs[m]} s ({table.cell(m, 'Ran on')})" for m in ordered]
        yield Finding(
            table.name,
            f"Of the methods that read the text, {_named(quickest)} is the quickest to update, "
            f"and {_named(slowest)} the slowest.",
            f"A bucket costs {_listed(parts)}{table.where}.",
        )
