"""The Markdown of Prefect artifacts: counts, scores and links, and nothing from a post."""

from collections.abc import Iterable, Mapping, Sequence

from tagdrift.evaluation.options import CUTOFFS, HEADLINE, PROTOCOLS
from tagdrift.pipeline.status import WeekStatus, percent
from tagdrift.posts.reasons import describe_drops
from tagdrift.tracking.mirror import Links
from tagdrift.weeks import Week


def week_summary(status: WeekStatus, links: Links | None) -> str:
    funnel = [
        ("rows in", f"{status.rows_in:,}"),
        *((f"dropped: `{reason}`", f"{count:,}") for reason, count in status.dropped.items()),
        ("**kept**", f"**{status.posts:,}**"),
    ]
    scores = [
        (f"`{method}`", *(percent(metrics[f"recall_at_{k}"]) for k in CUTOFFS))
        for method, metrics in status.scores.items()
    ]
    sections = [
        f"## {status.week}: {status.label}",
        _table(["Funnel", "Rows"], funnel),
        _table(["Method", *(f"recall@{k}, %" for k in CUTOFFS)], scores) if scores else "",
        PROTOCOLS if scores else "",
        f"[This week in MLflow]({links.run}), or [its current run]({links.current}) if rebuilt."
        if links
        else "Not in MLflow yet: a later run adds it.",
    ]
    return "\n\n".join(filter(None, sections))


def run_summary(
    statuses: Sequence[WeekStatus], links: Mapping[Week, Links | None], bad: Mapping[str, int]
) -> str:
    rest = f"\n\nRows of the sources that belong to no week: {describe_drops(bad)}." if bad else ""
    if not statuses:
        return f"Every week was already up to date.{rest}"
    methods = list(dict.fromkeys(method for status in statuses for method in status.scores))
    rows = [
        (
            status.week,
            status.label,
            f"{status.rows_in:,}",
            describe_drops(status.dropped),
            f"{status.posts:,}",
            *(percent(status.scores.get(method, {}).get(HEADLINE)) for method in methods),
            f"[run]({link.run}), [current]({link.current})" if (link := links[status.week]) else "",
        )
        for status in statuses
    ]
    header = ["Week", "State", "Rows in", "Dropped", "Kept", *methods, "MLflow"]
    return f"Scores are recall@5, in percent. {PROTOCOLS}\n\n{_table(header, rows)}{rest}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
