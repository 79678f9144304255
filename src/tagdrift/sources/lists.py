"""A cell that lists hashtags or labels, and a collector's list checked against the text."""

import ast
import json
import re
from collections.abc import Collection
from contextlib import suppress

import polars as pl

from tagdrift.sources.cells import NOTHING, read_where, well_formed

LABEL_SEPARATORS = "|;,\uff0c\u3001"  # the first that a cell has is its separator
MAY_BE_LABELS = ("None", "NA", "null")  # though elsewhere they stand for a missing value

_MOST_LISTED = 200  # hashtags of a post that are checked
_ESCAPES = r"(?:\\u[0-9a-fA-F]{4})+"
_NAMED_TAG = r"""["'](?:text|tag|name)["']\s*:\s*u?["']([^"']*)["']"""
_LIST_SYNTAX = r"""^(?:c|list|array)\(|, dtype=.*|^character\(0\)$|[\[ ]u'"""
_TAG = r"""[^\s,;|#\uff03\uff0c\u3001"'\[\](){}\\]+"""
_GLUED_PICTURE = r"([#\uff03]\w+?)(pic\.(?:twitter|x)\.com/)"
GLUED_LINK = r"([#\uff03]\w+?)(https?://|pic\.(?:twitter|x)\.com/)"

_IN_ANGLES = re.compile(r"(?:<[^<>]+>\s*)+")
_IN_BRACKETS = re.compile(r"(?:c|list|array)\((.*)\)|\[(.*)\]|\{(.*)\}", re.DOTALL)
_QUOTED = r"""u?("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_ITEM = re.compile(rf"""{_QUOTED}|([^,\s"'][^,]*+)""")
_NAMED_ITEM = re.compile(rf"""["'](?:name|label|tag|text|title)["']\s*:\s*{_QUOTED}()""")

_TRAILS_OFF = re.compile(r"(?:[#\uff03](\w+))?(?:…|\.\.\.)\s*(?:https?://\S+)?$")
_SHORT_CUT, _LONG_CUT = range(100, 161), 250  # lengths near a cut at 140, and from one at 280
_PUNCTUATION = ".,:;!?…\"'“”‘’«»()*。！？"
_LOOSE_ENDING = re.compile(r"(?:-\w+|[^\w\x00-\u206f\u3000-\u303f\uff00-\uffef]++\w*+)+")


def hashtag_list(cells: pl.Series) -> pl.Series:
    """The hashtags in cells such as `a b`, `#a, #b`, `['a']`, `c("a")` or `[{"tag": "a"}]`."""
    if cells.null_count() == len(cells):
        return cells.cast(pl.List(pl.String))
    cell, tag = pl.col("cell"), pl.element()
    named = cell.str.extract_all(_NAMED_TAG).list.eval(tag.str.extract(_NAMED_TAG))
    # A column called "hashtags" may only count them, or say whether there are any.
    is_tag = ~tag.str.contains(r"^([\d.]+|-|NA|null|[Tt]rue|TRUE|[Ff]alse|FALSE)$")
    bare = cell.str.replace_all(_LIST_SYNTAX, " ").str.extract_all(_TAG)
    tags = pl.when(cell.str.contains(r"\{.*:")).then(named)
    frame = read_where(cells, _ESCAPES, _from_escapes).to_frame("cell")
    return frame.select(tags.otherwise(bare.list.eval(tag.filter(is_tag)))).to_series()


def _from_escapes(cell: str) -> str:
    return re.sub(_ESCAPES, lambda match: well_formed(json.loads(f'"{match[0]}"')), cell)


def label_list(cells: pl.Series, separator: str, blanks: Collection[str] = ()) -> pl.Series:
    """`labels_in` each cell that is not blank. Python reads each distinct cell once."""
    missing = [word for word in NOTHING if word in blanks or word not in MAY_BE_LABELS]
    cells = cells.str.strip_chars()
    distinct = cells.filter(~cells.is_in(missing)).unique()
    lists = pl.Series([labels_in(cell, separator) for cell in distinct], dtype=pl.List(pl.String))
    known = pl.DataFrame({"cell": distinct, "labels": lists})
    return cells.to_frame("cell").join(known, "cell", "left", maintain_order="left")["labels"]


def is_a_list(cell: str) -> bool:
    return bool(_IN_ANGLES.fullmatch(cell) or _IN_BRACKETS.fullmatch(cell))


def labels_in(cell: str, separator: str = "auto") -> list[str]:
    """Each whole, from `<c#><.net>`, `["New York", "2024"]`, `c#|.net` and the like."""
    if _IN_ANGLES.fullmatch(cell):
        labels = re.findall("<([^<>]+)>", cell)
    elif listed := _IN_BRACKETS.fullmatch(cell):
        inside = listed[listed.lastindex or 0].partition(", dtype=")[0]
        items = (_NAMED_ITEM if inside.lstrip().startswith("{") else _ITEM).findall(inside)
        labels = [_unquoted(quoted) if quoted else bare for quoted, bare in items if bare != "null"]
    else:
        if separator == "auto":
            separator = next((mark for mark in LABEL_SEPARATORS if mark in cell), "")
        parts = cell.split(separator) if separator else [cell]
        labels = [re.sub(r'^\s*"(.*)"\s*$', r"\1", part) for part in parts]
    return [" ".join(label.split()) for label in labels if label.strip()]


def _unquoted(quoted: str) -> str:
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return well_formed(parse(quoted))
    return quoted[1:-1]


def unglued(text: pl.Expr, is_a_habit: bool) -> pl.Expr:
    """With the space that scrapers lose between a hashtag and a link: `#Ryepic.twitter.com/a`.

    A rare `#Ryehttps://` is as its author typed it, and was no hashtag on X.
    """
    return text.str.replace_all(GLUED_LINK if is_a_habit else _GLUED_PICTURE, "$1 $2")


def checked(text: str, found: list[str], listed: list[str]) -> list[str]:
    """The hashtags `found` in the text, with what its collector's list rightly adds to them.

    That is a form which the platform allows and the rule does not, such as `covid-19`, or the
    hashtags of a text that was cut short. The rest is punctuation, or another post's.
    """
    lower, kept = text.casefold(), {tag.casefold(): tag for tag in reversed(found)}
    hashtags, is_cut = {key: kept[key] for key in reversed(kept)}, _is_cut(text, listed)
    for tag in filter(None, (item.strip(_PUNCTUATION) for item in listed[:_MOST_LISTED])):
        if (key := tag.casefold()) in hashtags:
            continue
        is_written = f"#{key}" in lower or f"\uff03{key}" in lower
        start = next((key[:end] for end in range(len(key[:140]), 0, -1) if key[:end] in kept), None)
        if is_written and start:
            if _LOOSE_ENDING.fullmatch(key, len(start)):
                hashtags = {
                    (key if old == start else old): (tag if old == start else spelling)
                    for old, spelling in hashtags.items()
                } | {key: tag}
        elif is_cut:
            hashtags.pop(start or "", None)
            hashtags[key] = tag
        elif is_written and not any(other.startswith(key) for other in kept):
            hashtags[key] = tag
    return list(hashtags.values())


def _is_cut(text: str, listed: list[str]) -> bool:
    """Authors trail off too. A cut is near a platform's limit, or inside a listed hashtag."""
    if not (end := _TRAILS_OFF.search(text[-300:])):
        return False
    stump, keys = (end[1] or "").casefold(), [tag.casefold() for tag in listed[:_MOST_LISTED]]
    is_in_a_hashtag = stump and any(
        key.startswith(stump) and key[len(stump) :][:1].isalnum() for key in keys
    )
    return bool(is_in_a_hashtag) or len(text) in _SHORT_CUT or len(text) >= _LONG_CUT
