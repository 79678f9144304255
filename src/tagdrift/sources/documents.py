"""Parsing JSON that may be long, cut or broken: a line at a time, or value after value."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from tagdrift.sources.streams import MAX_RECORD, UNDECODED, Stream

# The keys under which platforms and collectors list their posts.
LISTS = ("orderedItems", "data", "statuses", "posts", "feed", "tweets", "results", "items")
BROKEN = object()

_BETWEEN = re.compile(r"(?:[\s,;\]]+|\[(?!\[\[)|```\w*)*+")
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_LIST_OPENING = re.compile(rf'"(?:{"|".join(LISTS)})"\s*:\s*\[')
_ANY_LIST_OPENING = re.compile(r'"\s*:\s*\[\s*(?=\{)')

# Fractions stay text, so that an id written as one can be told from the id it was.
_FAST = msgspec.json.Decoder(float_hook=str)
_LENIENT = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None)


def decode(text: str | bytes) -> Any:
    """One line's value, or BROKEN."""
    try:
        return _FAST.decode(text)
    except ValueError:
        pass
    try:  # Python's own writer leaves NaN and halves of surrogate pairs, which JSON forbids.
        line = text if isinstance(text, str) else text.decode()
        return BROKEN if UNDECODED.search(line) else _LENIENT.decode(line.strip("\ufeff, "))
    except ValueError:
        return BROKEN


class TextWindow:
    """The part of a long text that is being parsed."""

    def __init__(self, stream: Stream, start: int) -> None:
        self.blocks = stream.blocks()
        self.text, self.at = "", 0
        while len(self.text) < start and self.extend():
            pass
        self.at = start

    def extend(self) -> bool:
        """Doubles what lies ahead, and keeps enough behind to see an indent. False at the end."""
        more, wanted = "", len(self.text) - self.at
        while len(more) <= wanted and (block := next(self.blocks, None)) is not None:
            more += block
        behind = max(self.at - 100, 0)
        self.text, self.at = self.text[behind:] + more, self.at - behind
        return bool(more)

    @property
    def is_full(self) -> bool:
        return len(self.text) - self.at > MAX_RECORD

    def skip(self, pattern: re.Pattern[str]) -> str:
        """Moves past `pattern` and returns the next character, or nothing at the end."""
        while True:
            match = pattern.match(self.text, self.at)
            self.at = match.end() if match else self.at
            if self.at < len(self.text) or not self.extend():
                return self.text[self.at : self.at + 1]

    def skip_to(self, line_start: str) -> bool:
        """Moves to the next line that starts so, or returns False at the end."""
        while (found := self.text.find(f"\n{line_start}", self.at)) < 0:
            self.at = max(self.at, len(self.text) - len(line_start))
            if not self.extend():
                self.at = len(self.text)
                return False
        self.at = found
        return True

    def skip_record(self) -> bool:
        """Moves to the next line that opens a record at this one's indent, if there is one."""
        indent = self.text[max(self.at - 100, 0) : self.at].rpartition("\n")[2]
        return not indent.strip() and self.skip_to(indent + "{")


def values(
    stream: Stream, start: int, is_a_post: Callable[[Any], bool] = lambda _: False
) -> Iterator[tuple[Any, int]]:
    """Each top-level value, or item of a top-level array, with its size."""
    window, between, count = TextWindow(stream, start), _BETWEEN, 0
    is_array = window.skip(_BETWEEN_ITEMS) == "["
    while following := window.skip(between):
        if following == "]":  # the end of the list in a page, whose other keys are not needed
            between = _BETWEEN
            window.skip_to("{")
            continue
        try:
            value, end = _LENIENT.raw_decode(window.text, window.at)
        except ValueError as error:
            position = getattr(error, "pos", window.at)
            is_cut = position >= len(window.text) - 10 or str(error).startswith("Unterminated")
            if is_cut and not window.is_full and window.extend():
                continue
            # An outbox or a page that is large, cut or broken is read item by item.
            limit = min(position + 1, window.at + 2**16)
            may_be_a_page = not is_array and between is _BETWEEN
            if may_be_a_page and (posts := _list_of_posts(window, limit, is_a_post)):
                window.at, between = posts.end(), _BETWEEN_ITEMS
                continue
            if is_cut and window.is_full:
                raise stream.too_long() from None
            yield BROKEN, 0
            if not window.skip_record():
                if is_cut:
                    return
                cause = f"is not valid JSON from record {count + 1} on."
                raise stream.error(cause, "Fix it there, or export it again.") from None
        else:
            is_text = not UNDECODED.search(window.text, window.at, end)
            yield value if is_text else BROKEN, end - window.at
            window.at = end
        count += 1


def _list_of_posts(
    window: TextWindow, limit: int, is_a_post: Callable[[Any], bool]
) -> re.Match[str] | None:
    """The opening of the first list that starts with a post, or else of one under a usual key."""
    for opening in islice(_ANY_LIST_OPENING.finditer(window.text, window.at, limit), 100):
        with suppress(ValueError):
            if is_a_post(_LENIENT.raw_decode(window.text, opening.end())[0]):
                return opening
    return _LIST_OPENING.search(window.text, window.at, limit)
