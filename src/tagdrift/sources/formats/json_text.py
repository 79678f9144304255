"""JSON and JSON Lines: objects one a line, in arrays, in pages, or one after another."""

import re
from collections.abc import Iterator
from functools import partial

import msgspec

from tagdrift.sources.contents import RawTable
from tagdrift.sources.documents import TextWindow, decode, values
from tagdrift.sources.layouts import x
from tagdrift.sources.layouts.registry import layout_of
from tagdrift.sources.objects import Numbered, by_position, record_table, records_of
from tagdrift.sources.options import Columns, ReadOptions
from tagdrift.sources.streams import Stream
from tagdrift.sources.wrappers import HAS_BSON, is_a_post, without_bson

_COMMENTS = r"\s*(?:(?://|```)[^\n]*\n\s*)*"
_OPENING = re.compile(_COMMENTS + r"""(?=\{\s*["}]|\[\s*[\[{\]])""")
_A_LINE_OF_ARRAY = re.compile(r"\[ ?\{.*\} ?\] *\n\s*\[")
_A_LINE_OF_JSON = re.compile(r'^\{ ?".*\},? *$', re.MULTILINE)
_POST_V1 = msgspec.json.Decoder(x.PostV1, strict=False, float_hook=str)


def recognizes(stream: Stream) -> bool:
    return _opening(stream.head) is not None


def table_in(stream: Stream, options: ReadOptions) -> RawTable:
    return record_table(stream, options, partial(records, stream, options))


def records(stream: Stream, options: ReadOptions) -> Iterator[Numbered]:
    columns, has_bson = options.columns, bool(HAS_BSON.search(stream.head))
    if has_json_lines(stream):
        return _by_line(stream, columns, has_bson)
    found = values(stream, _opening(stream.head) or 0, partial(is_a_post, columns=columns))
    plain = ((without_bson(value), size) for value, size in found)
    return by_position(plain if has_bson else found, columns)


def _opening(head: str) -> int | None:
    """Where the JSON starts, if the text starts with JSON."""
    return match.end() if (match := _OPENING.match(head)) else None


def has_json_lines(stream: Stream) -> bool:
    """Whether objects stand one a line, which lets a broken one cost only its line."""
    head, start = stream.head, _opening(stream.head)
    if start is None or "\n" in head[start:].strip():
        if start is not None and (head[start] == "[" or '"orderedItems"' in head):
            return bool(_A_LINE_OF_ARRAY.match(head, start))
        return bool(_A_LINE_OF_JSON.search(head))
    # One line is all that was seen: a long page among others, or a whole file on one line.
    window = TextWindow(stream, start)
    while not window.is_full and window.extend():
        pass
    return "\n" in window.text.strip() and window.text.index("\n") > len(head) - 2


def _by_line(stream: Stream, columns: Columns, has_bson: bool) -> Iterator[Numbered]:
    is_v1 = False
    for number, line in enumerate(stream.lines(), 1):
        if is_v1:  # the largest dumps: decoding straight to the layout skips most of each line
            try:
                raw = _POST_V1.decode(line).raw_post()
            except ValueError:
                pass
            else:
                yield number, raw, len(line) // 8  # a raw post keeps a small part of its line
                continue
        if line.strip() and not line.startswith(("//", "```")):
            value = without_bson(decode(line)) if has_bson else decode(line)
            layout = layout_of(value) if isinstance(value, dict) and not has_bson else None
            is_v1 = layout is not None and layout.struct is x.PostV1
            for index, record in enumerate(records_of(value, columns)):
                yield number, record, 0 if index else len(line)
