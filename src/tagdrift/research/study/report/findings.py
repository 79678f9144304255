"""What a study found, in sentences computed from its results. Backticks mark a method's name."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from tagdrift.evaluation.buckets import Setting
from tagdrift.evaluation.estimates import Estimate
from tagdrift.evaluation.options import HEADLINE, YARDSTICK
from tagdrift.methods.options import KNN, KNN_TEXT
from tagdrift.research.study.report.formats import SIGNED, number
from tagdrift.research.study.report.results import RETRAINED, Panel, Results
from tagdrift.research.study.report.tables import cost, scope

NT, STATIC, ADAPTED = Setting
_OURS = f"`{YARDSTICK}`"
_VERBS = {1: "beats", 0: "ties with", -1: "loses to"}


class Finding(NamedTuple):
    section: str  # where its evidence is
    claim: str
    evidence: str


def findings_of(results: Results) -> list[Finding]:
    if not (panel := results.panel_of(YARDSTICK)):
        return []
    return [
        *_adaptation(results, panel),
        *_retraining(results),
        *_served(results),
        *_below_most_common(results),
        *_random_split(panel),
        *_novelty(results),
        *_turnover(results),
        *_ranking(results),
        *_encoders(results),
        *_deletion(results),
        *_cost(results),
    ]


def _points(gap: Estimate) -> str:
    value, low, high = (number(bound, SIGNED) for bound in gap)
    return f"{value} points, 95% interval {low} to {high}"


def _recall(panel: Panel, method: str, setting: Setting) -> Estimate:
    found = panel.recall(method, setting)
    assert found
    return found


def _where(results: Results, panel: Panel) -> str:
    return "" if panel.buckets == results.buckets else f" on {scope(results, panel)}"


def _listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _adaptation(results: Results, panel: Panel) -> Iterator[Finding]:
    gap = panel.gap((YARDSTICK, ADAPTED), (YARDSTICK, STATIC))
    if not gap or len(results.buckets) < 2:
        return
    claim = {1: "raises recall", 0: "makes no clear difference", -1: "lowers recall"}[gap.sign]
    adapted, static = (_recall(panel, YARDSTICK, setting).value for setting in (ADAPTED, STATIC))
    yield Finding(
        "year",
        f"Swapping in recent posts {claim}.",
        f"{_OURS} reaches a recall@5 of {adapted:.1f}% from the latest bucket and {static:.1f}% "
        f"from the first ({_points(gap)}).",
    )


def _retraining(results: Results) -> Iterator[Finding]:
    rivals: dict[int, list[str]] = {-1: [], 0: [], 1: []}
    scores = []
    for method in RETRAINED:
        panel = results.panel_of(YARDSTICK, method)
        if panel and (gap := panel.gap((method, ADAPTED), (YARDSTICK, ADAPTED))):
            rivals[gap.sign].append(f"`{method}`")
            recall, where = _recall(panel, method, ADAPTED).value, _where(results, panel)
            scores.append(f"`{method}` reaches {recall:.1f}%{where} ({_points(gap)})")
    if verdicts := [f"{_VERBS[-sign]} {_listed(names)}" for sign, names in rivals.items() if names]:
        yield Finding(
            "main",
            f"Against retraining, {_OURS} {', and '.join(verdicts)}.",
            f"In Tw/A, {_listed(scores)}.",
        )


def _served(results: Results) -> Iterator[Finding]:
    panel = results.panel_of(YARDSTICK, KNN, KNN_TEXT)
    gap = panel and panel.gap((KNN, ADAPTED), (YARDSTICK, ADAPTED))
    if panel and gap and KNN in results.distinct_methods:
        signed, unsigned = (_recall(panel, method, ADAPTED).value for method in (KNN, KNN_TEXT))
        yield Finding(
            "main",
            f"`{KNN}`, the method that is served, {_VERBS[gap.sign]} {_OURS}.",
            f"In Tw/A it reaches {signed:.1f}% with the author ({_points(gap)}), "
            f"and {unsigned:.1f}% from the text alone.",
        )


def _below_most_common(results: Results) -> Iterator[Finding]:
    for method in RETRAINED:
        panel = results.panel_of(method, "most_common")
        gap = panel and panel.gap((method, ADAPTED), ("most_common", ADAPTED))
        if gap and gap.sign < 1:
            yield Finding(
                "main",
                f"`{method}` does no better than `most_common`.",
                f"The difference in Tw/A is {_points(gap)}. Check its training before citing it.",
            )


def _random_split(panel: Panel) -> Iterator[Finding]:
    held_out, later = _recall(panel, YARDSTICK, NT), _recall(panel, YARDSTICK, ADAPTED)
    claim = "gives much the same recall"
    if held_out.low > later.high or held_out.high < later.low:
        claim = f"{'overstates' if held_out.value > later.value else 'understates'} recall"
    yield Finding(
        "main",
        f"A test that ignores time {claim}.",
        f"{_OURS} scores {held_out.value:.1f}% on posts held out of its training weeks, and "
        f"{later.value:.1f}% on those that follow.",
    )


def _novelty(results: Results) -> Iterator[Finding]:
    share, old, new = (
        results.mean(metric=metric, method=YARDSTICK, setting=ADAPTED)
        for metric in ("new_share", f"{HEADLINE}_old", f"{HEADLINE}_new")
    )
    if share and old is not None and new is not None:
        yield Finding(
            "novelty",
            f"{share:.0f}% of a test post's hashtags are new since the first bucket.",
            f"With adaptation, {_OURS} recalls {new:.1f}% of those and {old:.1f}% of the others.",
        )


def _turnover(results: Results) -> Iterator[Finding]:
    if after := results.corpus.overlap_after:
        first, lag = min(after), list(after)[(len(after) - 1) // 2]
        before = "the month" if first == 1 else f"{first} months"
        yield Finding(
            "overlap",
            f"{1 - after[first]:.0%} of a month's distinct hashtags were not used {before} before.",
            f"For {lag} months before, it is {1 - after[lag]:.0%}." if lag > first else "",
        )


def _ranking(results: Results) -> Iterator[Finding]:
    recipes = results.rows("ranking").group_by("ranker", "neighbours", maintain_order=True)
    means = recipes.agg((pl.col(HEADLINE).mean() * 100).round(6))
    means = means.sort(HEADLINE, descending=True, maintain_order=True)
    if means.height:
        (ranker, k, best), worst = means.row(0), means.row(-1)
        yield Finding(
            "ranking",
            f"K and the ranker move recall by {best - worst[2]:.1f} points.",
            f"The best is `{ranker}` at K={k} ({best:.1f}%), and the worst `{worst[0]}` at "
            f"K={worst[1]} ({worst[2]:.1f}%).",
        )


def _encoders(results: Results) -> Iterator[Finding]:
    gaps, scores = {}, []
    for method in results.rows("encoders")["method"].unique(maintain_order=True):
        panel = results.panel_of(YARDSTICK, method)
        if panel and (gap := panel.gap((method, ADAPTED), (YARDSTICK, ADAPTED))):
            name = str(results.entries[method].encoder)
            gaps[name] = gap
            scores.append(f"{name}{_where(results, panel)} ({_points(gap)})")
    if gaps:
        best, ours = max(gaps, key=gaps.__getitem__), results.entries[YARDSTICK].encoder
        is_better = gaps[best].sign > 0
        yield Finding(
            "encoders",
            f"The best encoder: {best}." if is_better else f"No other encoder beats {ours}.",
            f"In Tw/A, against {ours}: {_listed(scores)}.",
        )


def _deletion(results: Results) -> Iterator[Finding]:
    whole = results.mean(method=YARDSTICK, setting=ADAPTED)
    left = {
        f"{100 * share:g}%": recall
        for share in results.rows("deletion")["deleted"].unique().sort()
        if (recall := results.mean("deletion", deleted=share, setting=ADAPTED)) is not None
    }
    if whole and left:
        most, recall = list(left.items())[-1]
        steps = [f"{value:.1f}% without {share}" for share, value in left.items()]
        yield Finding(
            "deletion",
            f"With {most} of its store deleted, {_OURS} keeps {recall / whole:.0%} of its recall.",
            f"Recall@5 in Tw/A is {whole:.1f}% with every post, {_listed(steps)}.",
        )


def _cost(results: Results) -> Iterator[Finding]:
    costs = {
        str(method): (seconds, device)
        for method, device, seconds, _ in cost(results).rows
        if isinstance(seconds, float) and method in (YARDSTICK, *RETRAINED)
    }
    if len(costs) > 1:
        parts = [f"`{m}` {seconds:,.1f} s ({device})" for m, (seconds, device) in costs.items()]
        cheapest = min(costs, key=lambda method: costs[method][0])
        weeks, weekly = len(results.buckets[0].train), ""
        if weeks > 1 and YARDSTICK in costs:
            per_week = costs[YARDSTICK][0] / weeks
            weekly = f" Run weekly, {_OURS} indexes just the new week: {per_week:,.1f} s."
        yield Finding(
            "cost",
            f"`{cheapest}` is the quickest to update with a bucket.",
            f"That costs {_listed(parts)}{_where(results, results.fullest_panel)}.{weekly}",
        )
