"""`tagdrift change`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagdrift.cli import arguments
from tagdrift.cli.arguments import PERIOD_HELP, WEEKS_HELP, AsJson, Model, SomeWeeks
from tagdrift.cli.output import print_json, print_table, printable
from tagdrift.cli.reports import Out, check_out, deliver
from tagdrift.errors import UsageError
from tagdrift.trends.options import FOR_HASHTAGS, Method, VectorMethod
from tagdrift.weeks import parse_weeks, span

if TYPE_CHECKING:
    from tagdrift.research.change.analysis import ChangeResult
    from tagdrift.research.change.paths import Timeline
    from tagdrift.storage.workspace import Workspace
    from tagdrift.tasks.change import Found

change = typer.Typer(help="Find the words and hashtags that changed meaning.")

Top = Annotated[int, typer.Option(min=1, help="How many scores to print. --json prints all.")]

_UNSCORED = {
    "new": "New",
    "gone": "Gone",
    "rising": "Rose from a few uses",
    "falling": "Fell to a few uses",
    "rare": "Too rare in one period",
    "absent": "In neither period",
}


@change.command("words")
def words_command(
    context: typer.Context,
    earlier: Annotated[str | None, typer.Argument(metavar="EARLIER", help=PERIOD_HELP)] = None,
    later: Annotated[str | None, typer.Argument(metavar="LATER", help=PERIOD_HELP)] = None,
    words: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="Words or '#hashtags' with commas, or a file of them. Default: frequent words.",
        ),
    ] = None,
    usages: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Marked usages as JSON lines, in place of the periods."),
    ] = None,
    gold: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Judgements to score the ranking against.")
    ] = None,
    method: Annotated[Method | None, typer.Option(help="Default: transport.")] = None,
    model: Model = None,
    top: Top = 20,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Rank words by how much their meaning changed between two periods."""
    from tagdrift.pipeline.configure import provisional_workspace
    from tagdrift.research.change.run import WordsRequest, change_words
    from tagdrift.research.corpora import listed_words

    periods = (earlier, later) if earlier and later else None
    if not (periods or usages):
        raise UsageError("Two periods are needed.", "Give EARLIER and LATER, or --usages FILE.")
    if usages and earlier:
        note = "The usages have their own texts, so EARLIER and LATER are not read."
        print(note, file=sys.stderr)
    workspace = arguments.open_workspace(context, may_be_new=True)
    check_out(workspace, out)
    model = arguments.model_named(workspace, model)
    workspace = workspace.overriding("change", method=method, model=model)
    chosen = listed_words(words, workspace.settings.read.encoding)
    find = partial(change_words, request=WordsRequest(periods, usages, chosen, gold))
    named = arguments.periods_named(*([usages] if usages else [earlier, later]))
    with provisional_workspace(workspace):
        result = _as_a_run(workspace, "words", named, find)
    _print_result(result, "word", top, out, as_json)


@change.command("hashtags")
def hashtags_command(
    context: typer.Context,
    earlier: Annotated[str, typer.Argument(metavar="EARLIER", help=WEEKS_HELP)],
    later: Annotated[str, typer.Argument(metavar="LATER", help="The weeks to compare them with.")],
    method: Annotated[VectorMethod, typer.Option(help="How change is scored.")] = FOR_HASHTAGS,
    top: Top = 20,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Rank hashtags by how far their posts moved, and list those born and dead."""
    from tagdrift.research.change.run import change_hashtags

    workspace = arguments.open_workspace(context)
    check_out(workspace, out)
    find = partial(change_hashtags, earlier=earlier, later=later, method=method)
    named = " to ".join(span(parse_weeks(weeks)) for weeks in (earlier, later))
    result = _as_a_run(workspace, "hashtags", named, find)
    _print_result(result, "hashtag", top, out, as_json)


@change.command("timeline")
def timeline_command(
    context: typer.Context,
    words: Annotated[
        list[str], typer.Argument(metavar="WORD...", help="Words, phrases or '#hashtags'.")
    ],
    weeks: SomeWeeks = None,
    period: Annotated[int, typer.Option(min=1, metavar="N", help="Weeks in each period.")] = 1,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Plot words' paths over many periods, and say when each moved most."""
    workspace = arguments.open_workspace(context)
    check_out(workspace, out)

    from tagdrift.research.change.timeline import change_timeline

    find = partial(change_timeline, words=",".join(words).split(","), weeks=weeks, length=period)
    result = _as_a_run(workspace, "timeline", span(parse_weeks(weeks)) if weeks else "all", find)
    rows = list(zip(result.timelines, result.moved_most, strict=True))
    if as_json:
        for timeline, week in rows:
            print_json({"word": timeline.word, "moved_most": week and str(week)})
    else:
        header = "word", "moved most", "beyond chance", "neighbours then"
        print_table(header, (_timeline_row(*row) for row in rows))
        print()
    deliver(result.report, result.page, out, as_json)


def _timeline_row(timeline: "Timeline", week: str | None) -> list[str]:
    if not (week and timeline.moved_most):
        return [timeline.word, "used too little", "", ""]
    verdict = "yes" if timeline.is_beyond_chance else "no"
    return [timeline.word, week, verdict, ", ".join(timeline.moved_most.neighbours)]


def _as_a_run(
    workspace: "Workspace", subject: str, periods: str, find: "Callable[[Workspace], Found]"
) -> "Found":
    from tagdrift.service.runtime import prefect_for

    with prefect_for(workspace):
        from tagdrift.flows.change import change_for_command

        return change_for_command(workspace, subject, periods, find)


def _print_result(
    result: "ChangeResult", key: str, top: int, out: Path | None, as_json: bool
) -> None:
    ranking, notes = result.ranking.drop("authors"), sys.stderr if as_json else sys.stdout
    if as_json:
        for row in ranking.iter_rows(named=True):
            print_json({key: row["word"]} | row)
    else:
        _print(result, key, top)
    if result.agreement:
        print(result.agreement, file=notes)
    deliver(result.report, result.page, out, as_json)


def _print(result: "ChangeResult", key: str, top: int) -> None:
    scored = result.ranking.filter(status="scored")
    figures = scored["word", "score", "p_value", "earlier", "later"].rows()
    rows = [
        [word, f"{score:z.3f}", "" if p is None else f"{p:.4f}", f"{earlier:,}", f"{later:,}"]
        for word, score, p, earlier, later in figures
    ]
    header = [key, "score", "p", "earlier", "later"]
    if "moved" in scored:
        header.append("moved")
        rows = [[*row, moved] for row, moved in zip(rows, scored["moved"], strict=True)]
    print_table(header, rows[:top])
    print()
    for status, title in _UNSCORED.items():
        listed = result.ranking.filter(status=status).iter_rows(named=True)
        form = "{word}" if status in ("new", "gone", "absent") else "{word} ({earlier} to {later})"
        if words := [form.format(**row) for row in listed]:
            more = f", and {len(words) - top} more" if len(words) > top else ""
            print(printable(f"{title}: {', '.join(words[:top])}{more}"))
    if scored["p_value"].count():
        found = int(result.changed.metrics["significant"])
        print(f"{found} of {len(rows)} changed by more than chance explains (corrected p < 0.05).")
