"""A report as files: its page, and its tables and figures apart."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from html import escape
from operator import methodcaller
from pathlib import Path
from typing import BinaryIO

import polars as pl

from tagdrift.digests import file_digest
from tagdrift.errors import UsageError
from tagdrift.reports.cells import write_csv
from tagdrift.storage.atomic import draft, put_in_place, write_text
from tagdrift.storage.store import Writer
from tagdrift.storage.workspace import INBOX, Workspace

PAGE = "report"  # its role. That of a table or a figure is its path, such as tables/ranking.csv.

Contents = Mapping[str, Callable[[BinaryIO], object]]  # what writes each file, by its path

_PAGE_FILE = "report.html"
_EXPORTED = ".tagdrift-files"  # in an export's folder: what it wrote there, with digests
_FRAME = "width: 100%; height: 40rem; border: 0; resize: vertical; background: white"


@dataclass(frozen=True)
class HtmlReport:
    """It may quote posts. Logs may show the names of its tables and figures, so these hold none."""

    page: str
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    figures: Mapping[str, str] = field(default_factory=dict)  # SVG

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes report.html, tables/ and figures/, and returns the page. No erasure finds them."""
        export_files(self._contents(), target := Path(folder).expanduser())
        return target / _PAGE_FILE

    def add_to(self, writer: Writer) -> dict[str, str]:
        """The `files` of a manifest, which an erasure must drop."""
        return {
            PAGE if path == _PAGE_FILE else path: writer.add(Path(path).name, write)
            for path, write in self._contents().items()
        }

    def _contents(self) -> Contents:
        texts = {f"figures/{name}.svg": svg for name, svg in self.figures.items()}
        return {
            path: methodcaller("write", text.encode())
            for path, text in ({_PAGE_FILE: self.page} | texts).items()
        } | {
            f"tables/{name}.csv": partial(write_csv, names=table.columns, batches=[table])
            for name, table in self.tables.items()
        }

    def __repr__(self) -> str:
        return f"<Report with tables {list(self.tables)} and {len(self.figures)} figures>"

    def _repr_html_(self) -> str:
        return framed(self.page)


def framed(page: str) -> str:
    """For a notebook. In a frame, the page's styles and the notebook's stay apart."""
    # Or a link within the page would load the notebook's own address.
    document = escape(page.replace("<head>", '<head><base href="about:srcdoc">', 1))
    return f'<iframe sandbox title="Report" style="{_FRAME}" srcdoc="{document}"></iframe>'


def require_exportable(workspace: Workspace, folder: Path) -> None:
    """Before hours are spent on what could not be saved."""
    folder = folder.resolve()
    if workspace.owns(folder) or folder.is_relative_to(workspace.root / INBOX):
        raise UsageError(f"{folder} belongs to the workspace.", "Name another place.")
    with draft(folder) as path:
        path.touch()


def require_exportable_file(workspace: Workspace, file: Path) -> None:
    if file.is_dir():
        raise UsageError(f"{file} is a folder.", "Name a file.")
    require_exportable(workspace, file.parent)


def export_files(contents: Contents, folder: Path) -> None:
    """Replaces an earlier export's files, and leaves any others in `folder` alone."""
    written = {}
    for name, write in contents.items():
        with draft((folder / name).parent) as path:
            with path.open("wb") as file:
                write(file)
            written[name] = file_digest(path)
            put_in_place(path, folder / name)
    record = folder / _EXPORTED
    earlier = record.read_text("utf-8").splitlines() if record.exists() else []
    for path in (path for part in ("tables", "figures") for path in folder.glob(f"{part}/*.*")):
        name = path.relative_to(folder).as_posix()
        if name not in written and f"{file_digest(path)} {name}" in earlier:  # and is unedited
            path.unlink()
    write_text(record, "".join(f"{found} {name}\n" for name, found in written.items()))
