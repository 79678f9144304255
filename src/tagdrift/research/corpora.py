"""Files for studying language: plain texts, CoNLL-U, marked usages, and tables about words."""

import csv
import math
import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import msgspec
import polars as pl

from tagdrift.errors import SourceError, UsageError
from tagdrift.posts.hashtags import composed
from tagdrift.sources.formats.delimited import MAX_TITLE_LINES, SEPARATORS, split_row
from tagdrift.sources.streams import UNDECODED, Stream, streams_of

MAX_CHARACTERS = 1_000_000_000

_FORM = "Each line is JSON with word, period, text, start and end."

_LABELS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True, "": None}

TOKENS = pl.Schema(
    {"text": pl.String(), "start": pl.Int64(), "end": pl.Int64()}
    # Features are such as Number=Sing|Person=3.
    | dict.fromkeys(["lemma", "part_of_speech", "features", "relation"], pl.String())
)

_COLUMNS = {"id": 0, "form": 1, "lemma": 2, "part_of_speech": 3, "features": 5, "relation": 7}

_FIRST_WORD = re.compile(r"1(-\d+)?(\t[^\t]*){9}\s*")

_LINES_AT_ONCE = 200_000

_CONLLU = "Give ten columns with tabs between, the first being the word's number in its sentence."


class _Usage(msgspec.Struct):
    word: str
    period: str | int
    text: str
    start: int
    end: int


def read_texts(path: Path, encoding: str) -> pl.DataFrame:
    """Each line's `text`, and its number from 0 as its `document`."""
    rows = [(line, number - 1) for number, line in _lines(_stream(path, encoding))]
    if not rows:
        raise SourceError(f"{path} holds no text.", "Give a sentence or a document on each line.")
    return pl.DataFrame(rows, {"text": pl.String, "document": pl.Int64}, orient="row")


def read_parses(path: Path, encoding: str) -> pl.DataFrame | None:
    """A CoNLL-U file's `TOKENS`, and each one's `document`: its sentence. None for any other file.

    A text is its words, a space apart.
    """
    stream = _stream(path, encoding)
    first = next((line for _, line in _lines(stream) if not line.startswith("#")), "")
    if not (".conllu" in stream.path.name.lower() or _FIRST_WORD.fullmatch(first)):
        return None
    rows = ((number, line) for number, line in _lines(stream) if not line.startswith("#"))
    chunks = chain([[]], iter(lambda: list(islice(rows, _LINES_AT_ONCE)), []))
    form, size = pl.col("form"), pl.col("form").str.len_chars().cast(pl.Int64)
    words = pl.concat(_conllu_words(stream, chunk) for chunk in chunks).with_columns(
        document=(pl.col("id").diff() <= 0).fill_null(False).cum_sum().cast(pl.Int64)
    )
    if words.is_empty():
        raise SourceError(f"{path} holds no sentence.", "Give a CoNLL-U file with a word a line.")
    end = (size + 1).cum_sum().over("document") - 1
    placed = words.with_columns(text=form.str.join(" ").over("document"), start=end - size, end=end)
    return placed.select(*TOKENS, "document")


def _conllu_words(stream: Stream, numbered: list[tuple[int, str]]) -> pl.DataFrame:
    """Without the lines for multiword tokens (1-2) and empty nodes (1.1)."""
    lines = pl.DataFrame(numbered, {"number": pl.Int64, "line": pl.String}, orient="row")
    cells = pl.col("cells").list
    table = lines.select("number", cells=composed(pl.col("line")).str.strip_chars().str.split("\t"))
    is_sound = (cells.len() >= 8) & cells.first().str.contains(r"^[0-9]{1,9}([-.][0-9]+)?$")
    if (unsound := table.filter(~is_sound)).height:
        raise stream.error("is not a line of CoNLL-U.", _CONLLU, unsound["number"][0])
    words = table.select(**{name: cells.get(place) for name, place in _COLUMNS.items()})
    ids = pl.col("id").cast(pl.Int64, strict=False)
    blanks = pl.exclude("id", "form").replace("_", "")
    lemma = pl.col("lemma").replace("", None).fill_null(pl.col("form"))
    return words.with_columns(ids, blanks).drop_nulls("id").with_columns(lemma)


def read_documents(path: Path, encoding: str) -> list[pl.DataFrame]:
    """For each period, its documents' `first_line` from 0 and number of `lines`, in order."""
    stream, names = _stream(path, encoding), ["first_line", "lines"]
    rows: dict[str, list[list[int]]] = {"earlier": [], "later": []}
    remedy = "Give the columns period (earlier or later), first_line (from 0) and lines."
    for number, (period, *cells) in read_table(stream, ["period", *names]):
        cells = [cell.removesuffix(".0") for cell in cells]
        if period.lower() not in rows or not all(c.isdecimal() and len(c) < 12 for c in cells):
            raise stream.error("is not a document.", remedy, number)
        rows[period.lower()].append(list(map(int, cells)))
    if not any(rows.values()):
        raise SourceError(f"{path} names no document.", remedy)
    schema = dict.fromkeys(names, pl.Int64)
    return [pl.DataFrame(sorted(documents), schema, orient="row") for documents in rows.values()]


def read_usages(path: Path, encoding: str) -> pl.DataFrame:
    """`word`, `period`, `text`, `start` and `end`. Offsets count characters."""
    stream, decoder, rows = _stream(path, encoding), msgspec.json.Decoder(_Usage, strict=False), []
    for number, line in _lines(stream):
        try:
            usage = decoder.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            raise stream.error(f"is not a usage: {error}.", _FORM, number) from None
        if not (0 <= usage.start < usage.end <= len(usage.text)):
            cause = f"marks {usage.start} to {usage.end} in a text of {len(usage.text)} characters."
            remedy = "Count characters from 0, and end just past the word."
            raise stream.error(cause, remedy, number)
        period = str(usage.period).strip().lower()
        rows.append((usage.word.strip(), period, usage.text, usage.start, usage.end))
    if not rows:
        raise SourceError(f"{path} holds no usage.", _FORM)
    return pl.DataFrame(rows, _Usage.__struct_fields__, orient="row").unique(maintain_order=True)


def listed_words(given: Sequence[str] | None, encoding: str) -> list[str]:
    """Those of `--words`, each item of which is a file or a list with commas."""
    words = []
    for item in given or ():
        # Unlike a Path, this takes a list too long to be a name.
        is_file = item.endswith((".txt", ".csv", ".tsv")) or os.path.isfile(item)  # noqa: PTH113
        words += _read_words(Path(item).expanduser(), encoding) if is_file else item.split(",")
    if not (words := list(filter(None, map(str.strip, words)))) and given:
        raise UsageError("--words names no word.", "Leave it out to rank the frequent words.")
    return words


def _read_words(path: Path, encoding: str) -> list[str]:
    """One on each line, a table's column, or all on one line with commas."""
    stream = _stream(path, encoding)
    if len(lines := list(islice(_lines(stream), 2))) == 1:
        return lines[0][1].split(",")
    return [word for _, (word,) in read_table(stream, ["word"])]


def read_gold(path: Path, encoding: str) -> pl.DataFrame:
    """Each `word`, how much it changed as `graded`, and whether as `binary`."""
    stream = _stream(path, encoding)
    rows: dict[str, tuple[str, float | None, bool | None]] = {}
    remedy = "Give the columns word, graded (a number) and, if it is known, binary (0 or 1)."
    for number, (word, graded, binary) in read_table(stream, ["word", "graded", "binary"]):
        try:
            grade = None if graded.upper() in ("", "NA", "N/A") else float(graded.replace(",", "."))
            label = _LABELS[binary.lower().removesuffix(".0")]
        except (ValueError, KeyError):
            raise stream.error("has a judgement that is not a number.", remedy, number) from None
        row = word, grade if grade is None or math.isfinite(grade) else None, label
        if rows.setdefault(word, row) != row:
            raise stream.error("judges a word a second time.", "Keep one row for it.", number)
    schema = pl.Schema({"word": pl.String, "graded": pl.Float64, "binary": pl.Boolean})
    gold = pl.DataFrame(list(rows.values()), schema, orient="row")
    if gold["graded"].is_null().all() and gold["binary"].is_null().all():
        raise SourceError(f"{path} judges no word.", remedy)
    return gold


def read_table(stream: Stream, names: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and cells: by the header that has the first name, or else by position."""
    numbered = list(_lines(stream))
    lines = [line for _, line in numbered]
    headers = (
        (place, separator, header)
        for place, line in enumerate(lines[:MAX_TITLE_LINES])
        for separator in sorted(SEPARATORS, key=line.count, reverse=True)
        if names[0] in (header := _as_names(split_row(line, separator)))
        # Or it is a row about the word "word".
        if (place == 0 or len(header) > 1) and not any(cell[:1].isdecimal() for cell in header)
    )
    # A comma comes last, as it may be a decimal one.
    by_position = next((sign for sign in "\t;|" if lines and sign in lines[-1]), ",")
    place, separator, header = next(headers, (-1, by_position, list(names)))
    rows = csv.reader(lines[place + 1 :], delimiter=separator, skipinitialspace=True)
    for cells in rows:
        row = dict(zip(header, map(str.strip, cells), strict=False))
        is_header_again = len(header) > 1 and _as_names(cells) == header
        if row.get(names[0]) and not is_header_again:
            yield numbered[place + rows.line_num][0], [row.get(name, "") for name in names]


def _as_names(cells: list[str]) -> list[str]:
    return ["_".join(cell.lower().replace("-", " ").split()) for cell in cells]


def _stream(path: Path, encoding: str) -> Stream:
    first, *others = streams_of(path, encoding)
    if others:
        raise SourceError(f"{path} holds several files.", "Unpack it, and name one.")
    return first


def _lines(stream: Stream) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    size = 0
    for number, line in enumerate(stream.lines(), start=1):
        if "\0" in line or (not line.isascii() and UNDECODED.search(line)):
            remedy = 'Give whole, plain text in UTF-8, or set `read.encoding`, such as to "cp1252".'
            raise stream.error(f"is not {stream.encoding.upper()} text.", remedy, number)
        if (size := size + len(line)) > MAX_CHARACTERS:
            raise stream.error(f"is over {MAX_CHARACTERS:,} characters.", "Give a sample of it.")
        if line.strip():
            yield number, line
