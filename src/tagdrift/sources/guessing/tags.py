"""Whether a table has hashtags or labels, and where they are."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tagdrift.posts.rules import HashtagRule
from tagdrift.sources.guessing import hints
from tagdrift.sources.guessing.choices import best
from tagdrift.sources.guessing.platforms import Provenance, rule_in
from tagdrift.sources.guessing.sample import MOST, SampledColumn, TableSample, has_hashtag
from tagdrift.sources.lists import GLUED_LINK, LABEL_SEPARATORS, is_a_list, labels_in
from tagdrift.sources.options import ReadOptions

_STRAY = 0.1  # up to this share of texts may have what only looks like a hashtag
_NO_HASHTAG = re.compile(r"\w[#+]+$|^\.\w|\w \w|^\d+$")
_MENTION = re.compile(r"^@\w")
_SHORT_LINK = re.compile(r"//t\.co/")
_ITEM = re.compile(r"\w+")


@dataclass(frozen=True)
class Tagging:
    columns: Sequence[SampledColumn]  # that may list the hashtags or labels
    rule: HashtagRule
    checks_list: bool = False
    label_separator: str = "auto"
    blanks: tuple[str, ...] = ()


@dataclass(frozen=True)
class TagFinder:
    sample: TableSample
    text: SampledColumn
    provenance: Provenance
    listed: SampledColumn | None  # by a usual name or by the settings
    taken: set[str]
    options: ReadOptions
    settled: Collection[str]  # the fields that the settings decide

    def tagging(self) -> Tagging:
        asked, listed = self.options.rule, self.listed
        if asked == "labels" or (not asked and listed and _in_angles(listed)):
            return self._as_labels(self._lists())
        rule = asked or rule_in(self.text, self.provenance)
        if self.text.tagged_share > self._stray_share():
            return self._in_texts(rule)
        return self._in_a_column(rule)

    @property
    def _is_given(self) -> bool:
        return "hashtags" in self.settled

    def _stray_share(self) -> float:
        """Among a platform's posts any hashtag counts. Tickets and issues mention people too."""
        if self.provenance.platform or self.options.rule or self.text.share(_SHORT_LINK) > _STRAY:
            return 0
        return _STRAY / 2 if self.text.share(_MENTION) > _STRAY else _STRAY

    def _in_texts(self, rule: HashtagRule) -> Tagging:
        if not (listed := self.listed):
            return Tagging([], rule)
        is_checked = not self._is_given and _is_borne_out(listed, self.text)
        is_used = is_checked or self._is_given or listed.is_called(hints.HASHTAGS)
        return Tagging([listed] if is_used else [], rule, is_checked)

    def _in_a_column(self, rule: HashtagRule) -> Tagging:
        listed, text = self.listed, self.text
        if listed and not self._is_given and text.tagged and _is_borne_out(listed, text):
            return Tagging([listed], rule, checks_list=True)
        found = self._lists()
        if self.provenance.is_certain and not self._is_given:  # a `label` there is an annotator's
            return Tagging([c for c in found if c is listed or _has_hashtags(c)], rule)
        are_labels = not self.options.rule and len(found) == 1 and _holds_labels(found[0])
        return self._as_labels(found) if are_labels else Tagging(found, rule)

    def _lists(self) -> list[SampledColumn]:
        usual = [self.listed] if self.listed else []
        if self._is_given or (self.listed and self.listed.first):
            return usual
        found = (
            column
            for column in self.sample
            if (column.is_called(hints.LABELS) or _has_hashtags(column) or _in_angles(column))
            and _is_free(column, self.taken)
        )
        plainest = ("labels", "tag", "label")
        return best(found, lambda c: (_has_hashtags(c), c.words in plainest)) or usual

    def _as_labels(self, found: list[SampledColumn]) -> Tagging:
        if len(found) != 1:
            return Tagging(found, "labels")
        separator = self.options.label_separator
        separator = _label_separator(found[0]) if separator == "auto" else separator
        blanks = {word for c in self.sample if c is not found[0] for word in c.blanks}
        return Tagging(found, "labels", label_separator=separator, blanks=tuple(sorted(blanks)))


def unused_labels(sample: TableSample, taken: set[str]) -> list[SampledColumn]:
    return [
        column
        for column in sample
        if column.is_called(hints.LABELS)
        and not column.is_called(hints.OTHER)
        and _is_free(column, taken)
    ]


def _is_free(column: SampledColumn, taken: set[str]) -> bool:
    return (
        column.name not in taken
        and bool(column.first)
        and not column.is_called(hints.PERSON)
        and not re.search("count|confidence|score|_id$", column.words)
    )


def has_glued_links(text: SampledColumn) -> bool:
    signed = [cell for cell in text.cells if "#" in cell]
    return sum(bool(re.search(GLUED_LINK, cell)) for cell in signed) > len(signed) / 50


def _has_hashtags(column: SampledColumn) -> bool:
    return column.is_called(hints.HASHTAGS) or column.share(re.compile(r"^\W{0,2}#[^\W\d]")) >= MOST


def _in_angles(column: SampledColumn) -> bool:
    return column.share(re.compile(r"^(<[^<>\s]+>)+$")) >= MOST


def _holds_labels(column: SampledColumn) -> bool:
    """One that is called "hashtags" may still have what no hashtag can be."""
    if not _has_hashtags(column):
        return bool(column.first)
    if column.share(re.compile(r"(^|\W)#\w")):
        return False
    lists = [labels_in(cell) for cell in column.first if not cell.isdecimal()]
    items = (item for items in lists for item in items if len(items) > 1 or " " not in item)
    odd = sum(bool(_NO_HASHTAG.search(item)) for item in items)
    return _in_angles(column) or odd > len(lists) / 20


def _is_borne_out(column: SampledColumn, text: SampledColumn) -> bool:
    """Whether the list is a reading of the text: most rows have one of its items as a hashtag.

    Where hashtags are common, only rows that have one count. The others may list a quoted post's.
    """
    rows = [
        (items, body.casefold())
        for cell, body in zip(column.cells, text.cells, strict=True)
        if (items := _ITEM.findall(cell.casefold().replace("\\", " ")))
    ]
    if text.tagged_share > _STRAY:
        rows = [(items, body) for items, body in rows if has_hashtag(body)] or rows
    found = sum(any(f"#{item}" in body for item in items) for items, body in rows)
    return found >= len(rows) / 2


def _label_separator(column: SampledColumn) -> str:
    """The one that the sample shows, and else `auto`, which takes any but a space."""
    cells = [cell for cell in column.cells if cell and not is_a_list(cell)]
    if mark := next((mark for mark in LABEL_SEPARATORS if any(mark in c for c in cells)), None):
        return mark
    phrases = Counter(tuple(cell.split()) for cell in cells if " " in cell)
    if not phrases:
        return "auto"
    # Words that are labels by themselves also stand alone, or in any order.
    firsts = {cell.split()[0] for cell in cells}
    recombined = sum(not firsts.isdisjoint(words[1:]) for words in phrases)
    are_slugs = all(cell.islower() for cell in cells) and column.words == "tags"
    is_varied = len(phrases) > MOST * phrases.total()
    return " " if recombined > len(phrases) / 2 or (are_slugs and is_varied) else "auto"
