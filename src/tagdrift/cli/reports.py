"""`--out`, for the commands that make a report."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagdrift.cli.output import printable
from tagdrift.errors import UsageError
from tagdrift.storage.workspace import Workspace

if TYPE_CHECKING:
    from tagdrift.reports.files import HtmlReport

Out = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH",
        help="Copy the report: to a folder with its tables and figures, or to an .html file.",
    ),
]


def check_out(workspace: Workspace, out: Path | None) -> None:
    """Before the work."""
    from tagdrift.reports.files import require_exportable

    if not out:
        return
    if out.suffix.lower() in (".png", ".jpg", ".svg", ".pdf", ".csv"):
        raise UsageError(
            f"The report is a page, not a {out.suffix} file.",
            "Name an .html file, or a folder to get its tables as CSV and its figures as SVG too.",
        )
    if _is_folder(out := out.expanduser()):
        require_exportable(workspace, out)


def deliver(report: "HtmlReport", stored: Path, out: Path | None, as_json: bool) -> None:
    """Says where the page is: `stored` in the workspace, unless it is copied."""
    page, notes = out.expanduser() if out else stored, sys.stderr if as_json else sys.stdout
    if out and _is_folder(page):
        page = report.save(page)
    elif out:
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_bytes(report.page.encode())
    print("The report:", printable(page), file=notes)
    if not out:
        print("--out FOLDER copies it, with its tables as CSV and its figures as SVG.", file=notes)


def _is_folder(out: Path) -> bool:
    return out.is_dir() or not (out.suffix or out.exists())
