"""`tagdrift erase`: show what is matched, ask, erase, and print the receipt."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagdrift.cli.arguments import AsJson, open_workspace
from tagdrift.cli.output import print_json, printable
from tagdrift.errors import UsageError
from tagdrift.weeks import Week, span

if TYPE_CHECKING:
    from tagdrift.storage.marks import Marks
    from tagdrift.storage.receipts import Receipt
    from tagdrift.storage.workspace import Workspace

commands = typer.Typer()

_POSTS_SHOWN = 10
_TEXT_SHOWN = 50
_INCOMPLETE = 3  # the exit status


@commands.command()
def erase(
    context: typer.Context,
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Posts' ids or links.")
    ] = None,
    id_files: Annotated[
        list[Path] | None, typer.Option("--ids", metavar="FILE", help="A file of ids or links.")
    ] = None,
    authors: Annotated[
        list[str] | None,
        typer.Option("--author", metavar="NAME", help="A handle or stable id. Later posts too."),
    ] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="Go on with the erasures that are incomplete.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Remove posts for good, and print a receipt."""
    from tagdrift.jobs.erasure.carry_out import carry_out
    from tagdrift.jobs.erasure.requests import queue_marks
    from tagdrift.storage.manifests import Request
    from tagdrift.tracking.purge import purge_mlflow

    workspace = open_workspace(context)
    if not complete:
        marks = _marks(workspace, ids or [], id_files or [], authors or [])
        if not yes:
            _confirm(workspace, _show_matches(workspace, marks), "Erase for good?")
        requests = [queue_marks(workspace, marks, Request(origin="command", allow_costly=True))]
    elif ids or id_files or authors:
        raise UsageError("--complete takes no post or author.", "Run the two separately.")
    elif not (requests := list(incomplete := workspace.entries().incomplete)):
        _say("No erasure is incomplete.")
    elif not yes:
        weeks = [week for request in incomplete.values() for week in request.weeks]
        removed = [place for request in incomplete.values() for place in request.removed]
        _confirm(workspace, weeks, f"Complete {len(requests)} erasures?", removed)

    receipts = [carry_out(workspace, each, purge_mlflow, allow_costly=True) for each in requests]
    for receipt in receipts:
        if as_json:
            print_json(receipt.model_dump())
        else:
            print(*map(printable, _lines(receipt)), sep="\n")
    if any(receipt.to_complete for receipt in receipts):
        raise typer.Exit(_INCOMPLETE)


def finish_erasures(workspace: "Workspace") -> None:
    """Before any command's own work: those that were killed, queued or restored."""
    from tagdrift.jobs.erasure.carry_out import finish_pending
    from tagdrift.tracking.purge import purge_mlflow

    for receipt in finish_pending(workspace, purge_mlflow):
        _say("Finished an erasure that was waiting.", *_lines(receipt))


def _marks(
    workspace: "Workspace", ids: list[str], files: list[Path], authors: list[str]
) -> "Marks":
    from tagdrift.jobs.erasure.id_files import read_id_file
    from tagdrift.jobs.erasure.own_ids import AmbiguousId
    from tagdrift.jobs.erasure.requests import AmbiguousHandle, marks_for

    listed = [each for path in files for each in read_id_file(workspace, path)]
    try:
        return marks_for(workspace, [*ids, *listed], authors)
    except AmbiguousHandle as error:
        _say(*(f"  {account}" for account in error.accounts))
        raise
    except AmbiguousId as error:
        shown = ((name, author, text[:_TEXT_SHOWN]) for name, author, text in error.posts.rows())
        _say(*("  " + "  ".join(filter(None, row)) for row in shown))
        raise


def _show_matches(workspace: "Workspace", marks: "Marks") -> list[Week]:
    from tagdrift.jobs.erasure.traces import follow_traces

    traces = follow_traces(workspace, marks)
    posts = traces.posts.sort("week", "id")
    shown = posts.head(_POSTS_SHOWN).select("week", "id", "author", "author_id").iter_rows()
    _say(
        f"Matched {_posts(posts.height)}." if traces.weeks else "No stored post matches.",
        *("  " + "  ".join(filter(None, row)) for row in shown),
        *([f"  and {more:,} more"] if (more := posts.height - _POSTS_SHOWN) > 0 else []),
        *([f"The pruned {span(sorted(traces.pruned))} held some."] if traces.pruned else []),
        "Whatever matches will be kept out from now on.",
    )
    return traces.weeks


def _confirm(
    workspace: "Workspace", weeks: list[Week], question: str, removed: Sequence[str] = ()
) -> None:
    from tagdrift.jobs.erasure.fitted import derived_from

    derived = derived_from(workspace, weeks, rebuilt=False, removed=removed)
    for place, each in {each.place: each for each in derived}.items():
        if each.is_served:
            _say(f"Trained on them, and kept until another encoder is served: {place}")
        elif each.is_costly:
            _say(f"Trained on them, and will be deleted: {place}")
    for report in sorted({each.place for each in derived if ".report/" in each.place}):
        _say(f"Made of them, and will be deleted: {report}")
    if not typer.confirm(question, err=True):
        raise UsageError("Nothing was erased.")


def _lines(receipt: "Receipt") -> Iterator[str]:
    where = f" of {span(receipt.weeks)}" if receipt.weeks else ""
    yield {
        "erased": f"Erased {_posts(receipt.posts)}{where}.",
        "nothing_matched": "Nothing matched. The request is remembered, should such posts arrive.",
        "incomplete": f"Erased {_posts(receipt.posts)}{where}, but the erasure is incomplete.",
    }[receipt.outcome]
    stores = (f"{name.replace('_', ' ')} {count:,}" for name, count in receipt.stores.items())
    verdict = "no trace" if receipt.verified else "TRACES LEFT"
    kinds = sorted({_kind_of(place) for place in receipt.removed})
    facts = {
        "Taken from": [", ".join(stores)],
        "Encoded": [_posts(receipt.encoded)] if receipt.encoded else [],
        "Removed": [f"{len(receipt.removed)} fitted results: {', '.join(kinds)}"] if kinds else [],
        "Verified": [f"{verdict} in {receipt.files_checked:,} tables, and the weeks' vectors"],
        "Kept": receipt.kept,
        "Out of reach": receipt.outside_reach,
        "To complete": [receipt.to_complete or ""],
        "Request": [receipt.request],
    }
    for label, values in facts.items():
        for place, value in enumerate(filter(None, values)):
            yield f"  {'' if place else label:<13} {value}"


def _kind_of(place: str) -> str:
    """As `linear`, `trends` or `studies`. The JSON receipt has each by name."""
    room, shelf, *name = place.split("/")
    return {"models": shelf.partition("-")[0], "weeks": "".join(name).partition(".")[0]}.get(
        room, room
    )


def _posts(count: int) -> str:
    return f"{count:,} post{'' if count == 1 else 's'}"


def _say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", file=sys.stderr)
