"""The tables that compare two recalls, each with the interval of their difference."""

from tagdrift.evaluation.buckets import Setting
from tagdrift.evaluation.options import YARDSTICK
from tagdrift.research.study.report.formats import SIGNED, Column, Table, Value
from tagdrift.research.study.report.results import Panel, Results

NT, STATIC, ADAPTED = Setting
METHOD = Column("Method")
RECALL, GAP, BEST = "Recall@5", "Difference", "Minus the best"


def minus(method: str) -> str:
    return f"Minus {method}"


def scope(results: Results, panel: Panel) -> str:
    numbers = [str(bucket.number) for bucket in panel.buckets]
    if len(results.buckets) == 1:
        return "the one bucket"
    if len(numbers) == len(results.buckets):
        return f"all {len(numbers)} buckets"
    if panel.buckets == results.buckets[1:]:
        return "all buckets but the first"
    return f"bucket{'s' if numbers[1:] else ''} {', '.join(numbers)} alone"


def where(results: Results, panel: Panel) -> str:
    """For a sentence, which need not say that a table covers everything."""
    return "" if panel.buckets == results.buckets else f" on {scope(results, panel)}"


def numbered(name: str, place: int) -> str:
    return f"{name}-{place + 1}" if place else name


def standings(results: Results, place: int, panel: Panel) -> Table:
    recalls = {
        method: recall
        for method in panel.methods
        if method in results.distinct_methods and (recall := panel.recall(method, ADAPTED))
    }
    ordered = sorted(recalls, key=lambda method: -recalls[method].value)
    against = {minus(method): method for method in (YARDSTICK, "most_common") if method in recalls}
    against = {BEST: ordered[0], **against}

    def row(method: str) -> list[Value]:
        gaps = (
            None if other == method else panel.gap((method, ADAPTED), (other, ADAPTED))
            for other in against.values()
        )
        return [method, recalls[method], *gaps]

    columns = [METHOD, Column(RECALL), *(Column(label, form=SIGNED) for label in against)]
    caption = f"In Tw/A, on {scope(results, panel)}, in percent and points, with 95% intervals."
    rows = list(map(row, ordered))
    return Table(numbered("standings", place), caption, columns, rows, where=where(results, panel))


def adapting(results: Results, place: int, panel: Panel) -> Table:
    return _two_settings(results, numbered("adapting", place), panel, ADAPTED, STATIC)


def random_split(results: Results, place: int, panel: Panel) -> Table:
    return _two_settings(results, numbered("random-split", place), panel, NT, ADAPTED)


def _two_settings(
    results: Results, name: str, panel: Panel, first: Setting, second: Setting
) -> Table:
    rows: list[list[Value]] = [
        [m, panel.recall(m, first), panel.recall(m, second), panel.gap((m, first), (m, second))]
        for m in panel.methods
    ]
    columns = [METHOD, Column(first), Column(second), Column(GAP, form=SIGNED)]
    return Table(name, f"Recall@5 in percent, on {scope(results, panel)}.", columns, rows)


def differences(results: Results, place: int, panel: Panel) -> Table:
    reference = panel.methods[0]

    def row(method: str) -> list[Value]:
        gaps = [panel.gap((method, setting), (reference, setting)) for setting in Setting]
        gain = panel.gap((method, ADAPTED), (method, STATIC))
        return [method, *(None if method == reference else gap for gap in gaps), gain]

    columns = [
        METHOD,
        *(Column(setting, minus(reference), SIGNED) for setting in Setting),
        Column("Tw/A minus Tw/oA", "Gain from adapting", SIGNED),
    ]
    caption = (
        f"Paired differences in recall@5 on {scope(results, panel)}, in points. "
        "One whose 95% interval leaves out 0 is significant."
    )
    return Table(numbered("differences", place), caption, columns, list(map(row, panel.methods)))
