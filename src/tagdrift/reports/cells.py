"""Frames as CSV, with cells that stay text in a spreadsheet."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

import polars as pl

from tagdrift.sources.tables import as_text

_FORMULA = r"^\s*[-=+@]"  # how anything starts that a spreadsheet may run
_NUMBER_OR_REPLY = r"^\s*(?:[-+]?[\d.,]+(?:[eE][-+]?\d+)?%?|@\w[^(|]*)$"


def write_csv(file: BinaryIO, names: Iterable[str], batches: Iterable[pl.DataFrame]) -> None:
    """The mark at the start tells Excel that this is UTF-8."""
    file.write(BOM_UTF8)
    for frame in chain([pl.DataFrame([list(names)], orient="row")], batches):
        file.write(as_cells(harmless(frame)).write_csv(include_header=False).encode())


def harmless(frame: pl.DataFrame) -> pl.DataFrame:
    """With a quote before each text that a spreadsheet would run."""
    texts = pl.selectors.string(include_categorical=True) | pl.selectors.enum()
    cell = texts.cast(pl.String)
    may_run = cell.str.contains(_FORMULA) & ~cell.str.contains(_NUMBER_OR_REPLY)
    return frame.with_columns(pl.when(may_run).then(cell.str.replace("^", "'")).otherwise(cell))


def harmless_text(text: str) -> str:
    return str(harmless(pl.DataFrame([[text]])).item())


def as_cells(frame: pl.DataFrame) -> pl.DataFrame:
    nested = [_as_json(cells) for cells in frame if cells.dtype.is_nested()]
    return frame.with_columns(pl.selectors.duration().dt.to_string(), *nested)


def _as_json(cells: pl.Series) -> pl.Series:
    return as_text(cells).fill_null("[]").set(cells.is_null(), None)
