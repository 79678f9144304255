"""A table's first rows, and what the values of each column look like."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from statistics import fmean
from typing import Self

import polars as pl

from tagdrift.sources.cells import NOTHING
from tagdrift.sources.lists import MAY_BE_LABELS
from tagdrift.sources.tables import as_text

SAMPLE_ROWS = 1_000
MOST = 0.8  # the share of a column's values that must have a shape, for the column to have it

_PROFILED = 100  # values of each column
_LONGEST = 3_000  # characters of a value that are looked at

_DATE = re.compile(
    r"\b(19|20)\d\d ?[-/.年년] ?\d\d? ?[-/.月월] ?\d|\b\d\d?([-/])\d\d?\2(\d\d){1,2}\b"
    r"|\b(\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d)(?![\d.])|^(19|20)\d{6}t\d{4}"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d\d?\w*\W.*\d\d"
    r"|\d\w*\W+(of )?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d\d"
)
_WORD_OF_A_DATE = re.compile(
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
    r"|[a-z]{0,3}t|[apmz]|[ap]m|utc|of|nd|rd|th|[年月日년월일]"
)
_NO_WORDS = re.compile(r"https?://\S+|[#\uff03@]\w+#?")
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{1,2}|(?<!\S)\W{0,3}[^\W\d_]\S*")
_STRUCTURE = re.compile(r"""\[\s*(["'{\[\]]|[\d.]+\s*,)|\{\s*["'}]|c\("|<[^<>]+><[^/][^<>]*>$""")
_CODE = re.compile(r"(?s)<(pre|code)\b.*?(</\1>|$)|```.*?(```|$)|`[^`\n]*`|https?://\S+")
# Not a colour, an entity, a directive of C or a ticket's number.
_HASHTAG = re.compile(
    r"(?<![&/])[#\uff03](?!(?=[a-f]*\d|fff)(?:[0-9a-f]{3}){1,2}\b)"
    r"(?!(?:include|define|pragma|ifn?def|endif|if)\b|[a-z]\d{3})\d*[^\W\d_]",
    re.IGNORECASE,
)


def is_a_date(cell: str) -> bool:
    """Whether it is written as a date or a time, and holds nothing else."""
    if len(cell) > 60 or not _DATE.search(cell := cell.lower()):
        return False
    words = re.findall(r"[^\W\d_]+", re.sub(r"\(.*\)|\[.*\]", "", cell))
    return "#" not in cell and all(map(_WORD_OF_A_DATE.fullmatch, words))


def has_hashtag(text: str) -> bool:
    return ("#" in text or "\uff03" in text) and bool(_HASHTAG.search(_CODE.sub(" ", text)))


class SampledColumn:
    def __init__(self, name: str, cells: Sequence[str | None]) -> None:
        self.name, self._cells = name, cells
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name[:200])
        self.words = re.sub(r"[\W_]+", "_", spaced).strip("_").lower()  # in snake case

    @cached_property
    def cells(self) -> list[str]:
        """One for each row, and empty where it has none."""
        return list(map(_trimmed, self._cells))

    @cached_property
    def first(self) -> list[str]:
        """Its first values."""
        return list(islice(filter(None, map(_trimmed, self._cells)), _PROFILED))

    @property
    def blanks(self) -> set[str]:
        """The words, such as "NA", that it has in place of a value."""
        return {word for word in MAY_BE_LABELS if word in self._cells}

    def is_called(self, pattern: re.Pattern[str]) -> bool:
        return bool(pattern.search(self.words))

    def share(self, shape: re.Pattern[str] | Callable[[str], object]) -> float:
        """Of its first values, those that have the shape."""
        test = shape.search if isinstance(shape, re.Pattern) else shape
        return sum(map(bool, map(test, self.first))) / max(len(self.first), 1)

    @cached_property
    def variety(self) -> float:
        return len(set(self.first)) / max(len(self.first), 1)

    @cached_property
    def has_dates(self) -> bool:
        return self.share(is_a_date) >= MOST

    @cached_property
    def mean_words(self) -> float:
        """Hashtags and links are no words, and a list or an object has none."""
        if not self.first or self.share(_STRUCTURE.match) > 0.5 or self.has_dates:
            return 0
        return fmean(len(_WORD.findall(_NO_WORDS.sub(" ", cell[:300]))) for cell in self.first)

    @cached_property
    def tagged(self) -> list[str]:
        """Its values that have a hashtag."""
        return list(filter(has_hashtag, self.cells))

    @property
    def tagged_share(self) -> float:
        return len(self.tagged) / max(sum(map(bool, self.cells)), 1)


def _trimmed(cell: str | None) -> str:
    trimmed = (cell or "")[:_LONGEST].strip()
    return "" if trimmed in NOTHING else trimmed


class TableSample:
    """A column is made when it is first asked for. Most tables are settled by a few."""

    def __init__(
        self, names: Sequence[str], rows: int, cells_of: Callable[[str], Sequence[str | None]]
    ) -> None:
        self.names, self.rows, self._cells_of = list(names), rows, cells_of
        self._columns: dict[str, SampledColumn] = {}

    @classmethod
    def of_frame(cls, frame: pl.DataFrame) -> Self:
        first = frame.head(SAMPLE_ROWS)
        return cls(first.columns, len(first), lambda name: as_text(first[name]).to_list())

    def __getitem__(self, name: str) -> SampledColumn:
        if name not in self._columns:
            self._columns[name] = SampledColumn(name, self._cells_of(name))
        return self._columns[name]

    def __iter__(self) -> Iterator[SampledColumn]:
        return map(self.__getitem__, filter(None, dict.fromkeys(self.names)))
