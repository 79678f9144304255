"""A report as files: its page, and its tables and figures apart."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from html import escape
from operator import methodcaller
from pathlib import Path

import polars as pl

from tagdrift.reports.cells import write_csv
from tagdrift.storage.atomic import draft, put_in_place
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import ArtifactStore, Writer

PAGE = "report"  # its role. That of a table or a figure is its path, such as tables/ranking.csv.


@dataclass(frozen=True, repr=False)
class Report:
    """It may quote posts. Logs may show the names of its tables and figures, so these hold none."""

    page: str
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    figures: Mapping[str, str] = field(default_factory=dict)  # SVG

    def add_to(self, writer: Writer) -> dict[str, str]:
        """The `files` of a manifest, which an erasure must drop."""
        files = {PAGE: writer.add("report.html", methodcaller("write", self.page.encode()))}
        for name, table in self.tables.items():
            write = partial(write_csv, names=table.columns, batches=[table])
            files[f"tables/{name}.csv"] = writer.add(f"{name}.csv", write)
        for name, svg in self.figures.items():
            write_svg = methodcaller("write", svg.encode())
            files[f"figures/{name}.svg"] = writer.add(f"{name}.svg", write_svg)
        return files

    def _repr_html_(self) -> str:
        """For a notebook. In a frame, the page's styles and the notebook's stay apart."""
        style = "width: 100%; height: 40rem; border: 0; resize: vertical; background: white"
        return (
            f'<iframe sandbox title="Report" style="{style}" srcdoc="{escape(self.page)}"></iframe>'
        )


def copy_out(store: ArtifactStore, manifest: Manifest, folder: Path) -> None:
    """As report.html, tables/ and figures/. No erasure reaches these copies."""
    paths = {PAGE: "report.html"} | {role: role for role in manifest.files if "/" in role}
    for role, target in paths.items():
        with draft((folder / target).parent) as path:
            shutil.copyfile(store.path(manifest, role), path)
            put_in_place(path, folder / target)
