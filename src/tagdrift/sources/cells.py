"""The contents of cells, however a collector or a spreadsheet spelled them."""

import html
import json
import re
from collections.abc import Callable

import polars as pl

_NOTHING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "null", "NULL", r"\N"]
_ENTITY = r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,30});"
_X_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">"}
_ESCAPES = r"(?:\\u[0-9a-fA-F]{4})+"
_NAMED_TAG = r"""["'](?:text|tag|name)["']\s*:\s*u?["']([^"']*)["']"""
_LIST_SYNTAX = r"""^(?:c|list|array)\(|, dtype=.*|^character\(0\)$|[\[ ]u'"""
_TAG = r"""[^\s,;|#\uff03\uff0c\u3001"'\[\](){}]+"""


def present(cell: pl.Expr) -> pl.Expr:
    """Trimmed, and null where R, pandas, a database or a spreadsheet wrote that it is missing."""
    trimmed = cell.str.strip_chars()
    return pl.when(~trimmed.is_in(_NOTHING)).then(trimmed)


def unescaped(texts: pl.Series) -> pl.Series:
    """With HTML entities read once. Polars takes X's three, and Python the rare others."""
    has_others = texts.str.count_matches(_ENTITY) > texts.str.count_matches("|".join(_X_ENTITIES))
    rare = has_others.arg_true()
    read = _substituted(texts.gather(rare), _ENTITY, html.unescape)
    return texts.str.replace_many(_X_ENTITIES).scatter(rare, read)


def hashtag_list(cells: pl.Series) -> pl.Series:
    """The hashtags in cells such as `a b`, `#a, #b`, `['a']`, `c("a")` or `[{"tag": "a"}]`."""
    escaped = cells.str.contains(_ESCAPES).arg_true()
    read = _substituted(cells.gather(escaped), _ESCAPES, _characters)
    cell, tag = pl.col("cell"), pl.element()
    named = cell.str.extract_all(_NAMED_TAG).list.eval(tag.str.extract(_NAMED_TAG))
    # A column called "hashtags" may only count them, or say whether there are any.
    is_tag = ~tag.str.contains(r"^([\d.]+|-|NA|[Tt]rue|TRUE|[Ff]alse|FALSE)$")
    bare = cell.str.replace_all(_LIST_SYNTAX, " ").str.extract_all(_TAG)
    tags = pl.when(cell.str.contains(r"\{.*:")).then(named)
    frame = pl.DataFrame({"cell": cells.clone().scatter(escaped, read)})
    return frame.select(tags.otherwise(bare.list.eval(tag.filter(is_tag)))).to_series()


def well_formed(text: str) -> str:
    """With any half of a surrogate pair, which a cut emoji leaves in JSON, replaced."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _characters(escapes: str) -> str:
    return well_formed(json.loads(f'"{escapes}"'))


def _substituted(texts: pl.Series, pattern: str, read: Callable[[str], str]) -> pl.Series:
    changed = [re.sub(pattern, lambda match: read(match[0]), text) for text in texts]
    return pl.Series(changed, dtype=pl.String)
