"""`tagdrift erase`: show what is matched, ask, erase, and print the receipt."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagdrift.cli.arguments import AsJson, Yes, open_workspace
from tagdrift.cli.output import print_json, print_lines, print_notice
from tagdrift.cli.receipts import posts_counted, receipt_lines
from tagdrift.errors import UsageError
from tagdrift.ledger.manifest import Request, ledger_manifest
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

if TYPE_CHECKING:
    from tagdrift.ledger.tombstones import Tombstones


_POSTS_SHOWN = 10
_TEXT_SHOWN = 50
_INCOMPLETE = 3  # the exit status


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
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Remove posts for good, and print a receipt."""
    from tagdrift.ledger.requests import Receipt, queue_tombstones
    from tagdrift.privacy.erasure.carry_out import carry_out
    from tagdrift.service.building import as_a_run_if_up
    from tagdrift.tracking.purge import purge_mlflow

    workspace = open_workspace(context)
    if not complete:
        tombstones = _tombstones(workspace, ids or [], id_files or [], authors or [])
        if not yes:
            _confirm(workspace, _show_matches(workspace, tombstones), "Erase for good?")
        asked = Request(origin="command", allow_costly=True)
        requests = [queue_tombstones(workspace, tombstones, asked)]
    elif ids or id_files or authors:
        raise UsageError("--complete takes no post or author.", "Run the two separately.")
    elif not (requests := list(incomplete := ledger_manifest(workspace).incomplete)):
        print_notice("No erasure is incomplete.")
    elif not yes:
        weeks = [week for request in incomplete.values() for week in request.weeks]
        removed = [place for request in incomplete.values() for place in request.removed]
        _confirm(workspace, weeks, f"Complete {len(requests)} erasures?", removed)

    def erase_all() -> list[Receipt]:
        return [carry_out(workspace, name, purge_mlflow, allow_costly=True) for name in requests]

    with workspace.lock("erasure"):  # or the runner would take them up while Prefect is imported
        receipts = as_a_run_if_up(
            workspace, "erase", erase_all, lambda done: " ".join(each.summary for each in done)
        )
    for receipt in receipts:
        if as_json:
            print_json(receipt.model_dump())
        else:
            print_lines(*receipt_lines(receipt))
    if any(receipt.to_complete for receipt in receipts):
        raise typer.Exit(_INCOMPLETE)


def _tombstones(
    workspace: Workspace, ids: list[str], files: list[Path], authors: list[str]
) -> "Tombstones":
    from tagdrift.ledger.id_files import read_id_file
    from tagdrift.ledger.own_ids import AmbiguousId
    from tagdrift.ledger.requests import AmbiguousHandle, tombstones_for

    listed = [post_id for path in files for post_id in read_id_file(workspace, path)]
    try:
        return tombstones_for(workspace, [*ids, *listed], authors)
    except AmbiguousHandle as error:
        print_notice(*(f"  {account}" for account in error.accounts))
        raise
    except AmbiguousId as error:
        shown = ((name, author, text[:_TEXT_SHOWN]) for name, author, text in error.posts.rows())
        print_notice(*("  " + "  ".join(filter(None, row)) for row in shown))
        raise


def _show_matches(workspace: Workspace, tombstones: "Tombstones") -> list[Week]:
    from tagdrift.ledger.matches import expand_matches

    matches = expand_matches(workspace, tombstones)
    posts = matches.posts.sort("week", "id")
    shown = posts.head(_POSTS_SHOWN).select("week", "id", "author", "author_id").iter_rows()
    print_notice(
        f"Matched {posts_counted(posts.height)}." if matches.weeks else "No stored post matches.",
        *("  " + "  ".join(filter(None, row)) for row in shown),
        *([f"  and {more:,} more"] if (more := posts.height - _POSTS_SHOWN) > 0 else []),
        *([f"The pruned {span(sorted(matches.pruned))} held some."] if matches.pruned else []),
        "Whatever matches will be kept out from now on.",
    )
    return matches.weeks


def _confirm(
    workspace: Workspace, weeks: list[Week], question: str, removed: Sequence[str] = ()
) -> None:
    from tagdrift.privacy.erasure.derived import derived_from
    from tagdrift.tracking.reports import LISTINGS, REPORT

    derived = derived_from(workspace, weeks, rebuilt=False, removed=removed)
    for place, result in {result.place: result for result in derived}.items():
        if result.is_served:
            print_notice(f"Trained on them, and kept until another encoder is served: {place}")
        elif result.is_costly:
            print_notice(f"Trained on them, and will be deleted: {place}")
    for report in sorted({result.place for result in derived if result.name in (REPORT, LISTINGS)}):
        print_notice(f"Made of them, and will be deleted: {report}")
    if not typer.confirm(question, err=True):
        raise UsageError("Nothing was erased.")
