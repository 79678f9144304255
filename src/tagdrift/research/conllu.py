"""CoNLL-U files: sentences that a parser, or a person, has annotated."""

import re
from collections.abc import Iterator
from itertools import chain, islice

import polars as pl

from tagdrift.posts.hashtags import composed
from tagdrift.sources.streams import Stream

TOKENS = pl.Schema(
    {
        "text": pl.String(),
        "start": pl.Int64(),
        "end": pl.Int64(),
        "lemma": pl.String(),
        "part_of_speech": pl.String(),
        "features": pl.String(),  # such as Number=Sing|Person=3
        "relation": pl.String(),
    }
)

_COLUMNS = {"id": 0, "form": 1, "lemma": 2, "part_of_speech": 3, "features": 5, "relation": 7}
_FIRST_WORD = re.compile(r"1(-\d+)?(\t[^\t]*){9}\s*")
_LINES_AT_ONCE = 200_000
_REMEDY = "Give ten columns with tabs between, the first being the word's number in its sentence."

Lines = Iterator[tuple[int, str]]


def is_conllu(stream: Stream, lines: Lines) -> bool:
    first = next((line for _, line in lines if not line.startswith("#")), "")
    return ".conllu" in stream.path.name.lower() or bool(_FIRST_WORD.fullmatch(first))


def read_tokens(stream: Stream, lines: Lines) -> pl.DataFrame:
    """`TOKENS`, and each one's `document`: its sentence. A text is its words, a space apart."""
    rows = ((number, line) for number, line in lines if not line.startswith("#"))
    chunks = chain([[]], iter(lambda: list(islice(rows, _LINES_AT_ONCE)), []))
    form, size = pl.col("form"), pl.col("form").str.len_chars().cast(pl.Int64)
    words = pl.concat(_words(stream, chunk) for chunk in chunks).with_columns(
        document=(pl.col("id").diff() <= 0).fill_null(False).cum_sum().cast(pl.Int64)
    )
    end = (size + 1).cum_sum().over("document") - 1
    placed = words.with_columns(text=form.str.join(" ").over("document"), start=end - size, end=end)
    return placed.select(*TOKENS, "document")


def _words(stream: Stream, numbered: list[tuple[int, str]]) -> pl.DataFrame:
    """Without the lines for multiword tokens (1-2) and empty nodes (1.1)."""
    lines = pl.DataFrame(numbered, {"number": pl.Int64, "line": pl.String}, orient="row")
    cells = pl.col("cells").list
    table = lines.select("number", cells=composed(pl.col("line")).str.strip_chars().str.split("\t"))
    is_sound = (cells.len() >= 8) & cells.first().str.contains(r"^[0-9]{1,9}([-.][0-9]+)?$")
    if (unsound := table.filter(~is_sound)).height:
        raise stream.error("is not a line of CoNLL-U.", _REMEDY, unsound["number"][0])
    words = table.select(**{name: cells.get(place) for name, place in _COLUMNS.items()})
    return (
        words.with_columns(
            pl.col("id").cast(pl.Int64, strict=False),
            pl.exclude("id", "form").replace("_", ""),
        )
        .drop_nulls("id")
        .with_columns(pl.col("lemma").replace("", None).fill_null(pl.col("form")))
    )
