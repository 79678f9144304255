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
    from tagdrift.reports.files import require_exportable, require_exportable_file

    if not out:
        return
    if _is_folder(out := out.expanduser()):
        require_exportable(workspace, out)
    elif out.suffix.lower() in (".html", ".htm"):
        require_exportable_file(workspace, out)
    elif out.suffix:
        raise UsageError(
            f"The report is a page, not a {out.suffix} file.",
            "Name an .html file, or a folder to get its tables as CSV and its figures as SVG too.",
        )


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
    """The end of 2021-W01..2021-W08 is no kind of file."""
    return out.is_dir() or not (out.suffix[1:].isalpha() or out.exists())
