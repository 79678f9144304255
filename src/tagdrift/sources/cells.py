"""The contents of cells, however a collector or a spreadsheet spelled them."""

import ast
import html
import json
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress

import polars as pl

# Stands for a line break inside a cell, where a line is a row. Unicode keeps it for such uses.
LINE_BREAK = "\ufdd0"
NOTHING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "null", "NULL", r"\N"]
_ENTITY = r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,30});"
_X_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}
_UTF8_BYTES = re.compile("[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2,3}")
_BREAK = re.compile(r"<(?:br|/p|/li|/blockquote|/h\d|/pre)\b[^<>]*>", re.IGNORECASE)
_MARKUP = re.compile(r"<[^<>]*>")
_LONGEST_OBJECT = 200_000  # characters; the longest post has 25,000
_HTML = r"""(?s)^<p>.*</(?:p|pre|[uo]l|blockquote)>\s*$|<(?:a|span)\s+[\w-]+=["'].*</(?:a|span)>"""
_R_CHARACTER = r"<U\+(?:00(?:0[0-9A-F]|10))?[0-9A-F]{4}>"
_PYTHON_BYTES = r"""^b['"](?:[ -\[\]-~]|\\x[0-9a-f]{2}|\\[nrt\\'"])*['"]$"""


def present(cell: pl.Expr) -> pl.Expr:
    """Trimmed, and null where R, pandas, a database or a spreadsheet wrote that it is missing."""
    trimmed = cell.str.strip_chars()
    return pl.when(~trimmed.is_in(NOTHING)).then(trimmed)


def unescaped(texts: pl.Series) -> pl.Series:
    """With HTML entities read once. Polars takes X's three, and Python the rare others."""
    has_others = texts.str.count_matches(_ENTITY) > texts.str.count_matches("|".join(_X_ENTITIES))
    rare = has_others.arg_true()
    read = [re.sub(_ENTITY, lambda match: html.unescape(match[0]), text) for text in texts[rare]]
    return texts.str.replace_many(_X_ENTITIES).scatter(rare, pl.Series(read, dtype=pl.String))


def as_posted(texts: pl.Series) -> pl.Series:
    """Undoes what collectors leave in a table: R's `<U+00E9>`, Python's `b'...'`, and HTML."""
    texts = read_where(texts, _R_CHARACTER, _from_r)
    texts = read_where(texts, _PYTHON_BYTES, _from_bytes)
    return read_where(texts, _HTML, without_markup)


def _from_r(text: str) -> str:
    return well_formed(re.sub(_R_CHARACTER, lambda match: chr(int(match[0][3:-1], 16)), text))


def _from_bytes(text: str) -> str:
    return text[2:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")


def without_markup(content: str) -> str:
    """Mastodon sends sanitised HTML, in which a hashtag's sign and name are separate elements."""
    return _MARKUP.sub("", _BREAK.sub("\n", content))


def from_json(texts: pl.Series) -> pl.Series:
    """For a column in which each text was written as a JSON string."""
    return read_where(texts, r'^".*"$', lambda text: as_json_string(text) or text)


def as_json_string(cell: str) -> str | None:
    with suppress(ValueError):
        return well_formed(json.loads(cell)) if cell.startswith('"') else None
    return None


def from_latin1(text: str) -> str:
    """Meta's downloads write each byte of UTF-8 as a character of its own."""
    text = unicodedata.normalize("NFC", text)
    return _UTF8_BYTES.sub(lambda found: found[0].encode("latin-1").decode(errors="replace"), text)


def value_in(cell: pl.Expr, keys: str) -> pl.Expr:
    """The first value under one of `keys`, where pandas wrote a whole object into the cell."""
    return cell.str.extract(rf"""^\{{(?:.*?, ?)??u?["'](?:{keys})["']: ?(?:u?["'])?([^"',}}]+)""")


def text_in(cells: pl.Series) -> pl.Series:
    """The text of a long post, where its whole object was written into the cell."""
    return read_where(cells, r"""^\{["']""", _text_in)


def _text_in(cell: str) -> str | None:
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, KeyError, RecursionError, MemoryError):
            post = parse(cell[:_LONGEST_OBJECT])
            return well_formed(str(post["full_text" if "full_text" in post else "text"]))
    return None


def well_formed(text: str) -> str:
    """With any half of a surrogate pair, which a cut emoji leaves in JSON, replaced."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def read_where(cells: pl.Series, pattern: str, read: Callable[[str], str | None]) -> pl.Series:
    """Only the few cells that contain `pattern` go through Python."""
    found = cells.str.contains(pattern).arg_true()
    return cells.clone().scatter(found, pl.Series(list(map(read, cells[found])), dtype=pl.String))
