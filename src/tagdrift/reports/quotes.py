"""Quoting posts as they were written: different messages, and whole words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from typing import Self

import polars as pl

from tagdrift.posts.hashtags import find_hashtags, hashtag_key, without_hashtags
from tagdrift.posts.words import words_of

LONGEST_QUOTE = 320  # characters, so that most posts are whole

_CANDIDATES = 300
_SHARED = 0.4  # of the shorter one's pairs of words, in two copies of a message
_LONGEST_WORD = 40  # a longer run has no spaces to cut at, as in Chinese


@dataclass(frozen=True)
class Quote:
    before: str
    marked: str  # the word or hashtag that it shows, if the text has it
    after: str
    day: date | None = None

    @classmethod
    def of(cls, text: str, start: int, end: int, day: date | None = None) -> Self:
        """A long text is cut around what is marked."""
        room = max(0, LONGEST_QUOTE - (end - start))
        first = max(0, min(start - room // 2, len(text) - (end - start) - room))
        last = end + room - (start - first)
        before, after = text[first:start], text[end:last]
        if first > 0:
            before = "…" + re.sub(rf"^\S{{0,{_LONGEST_WORD}}}(\s+|$)", "", text[first - 1 : start])
        if last < len(text):
            after = re.sub(rf"(^|\s+)\S{{0,{_LONGEST_WORD}}}\Z", "", text[end : last + 1]) + "…"
        return cls(before, text[start:end], after, day)

    def __str__(self) -> str:
        return self.before + self.marked + self.after


def quotes_of(posts: pl.DataFrame, term: str, count: int = 3) -> list[Quote]:
    """Of the first posts with different messages. `term` is a word, or a hashtag with its sign."""
    chosen = distinct_messages(posts, count)
    return [
        Quote.of(text, *span_of(term, text), moment.date())
        for text, moment in chosen["written", "created_at"].rows()
    ]


def distinct_messages(posts: pl.DataFrame, count: int) -> pl.DataFrame:
    """The first rows whose `written` is no copy of another's, by different authors if possible."""
    head = posts.head(_CANDIDATES)
    author = pl.col("author")
    by_turns = head.sort(
        pl.int_range(pl.len()).over(author) * author.is_not_null(), maintain_order=True
    )
    message = without_hashtags(pl.col("written")).str.replace_all(r"@\w+", " ")
    kept: dict[int, set[tuple[str, str]]] = {}
    for row, words in enumerate(by_turns.select(words_of(message)).to_series().to_list()):
        pairs = set(pairwise(words)) or {("".join(words), "")}
        if all(len(pairs & seen) < _SHARED * min(len(pairs), len(seen)) for seen in kept.values()):
            kept[row] = pairs
        if len(kept) == count:
            break
    return by_turns[list(kept)] if kept else head


def span_of(term: str, text: str) -> tuple[int, int]:
    """Where the word or hashtag first stands, in any letter case. Empty if it does not."""
    spans = (found.span() for pattern in _patterns(term, text) for found in pattern.finditer(text))
    return next(spans, (0, 0))


def _patterns(term: str, text: str) -> Iterator[re.Pattern[str]]:
    """The strictest first. The last is for scripts without spaces."""
    if term.startswith("#"):
        spellings = pl.select(find_hashtags(pl.lit(text))).item()
        own = (found for found in spellings if hashtag_key(found) == hashtag_key(term[1:]))
        body = f"[#\uff03]{re.escape(next(own, term[1:]))}"
    else:
        body = r"\W+".join(map(re.escape, term.split()))
    yield re.compile(rf"(?<![\w#@/]){body}(?!\w)", re.IGNORECASE)
    yield re.compile(body, re.IGNORECASE)
