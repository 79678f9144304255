"""Finding a table's columns by what they hold, where names and settings do not settle it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from tagdrift.digests import digest
from tagdrift.sources.cells import as_json_string
from tagdrift.sources.columns import Header, match_header, named_columns
from tagdrift.sources.guess import Guess
from tagdrift.sources.guessing import authors, ids, platforms, tags, texts, times
from tagdrift.sources.guessing.messages import missing_columns, several_columns
from tagdrift.sources.guessing.notes import Notes
from tagdrift.sources.guessing.sample import SampledColumn, TableSample
from tagdrift.sources.options import ReadOptions

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    header: Header
    notes: tuple[str, ...] = ()  # for the user, about anything that was guessed


def find_columns(
    sample: pl.DataFrame, name: str, options: ReadOptions, required: Sequence[str] = ("text",)
) -> Header:
    """The text, time and author of a table that need not hold whole posts, from its first rows."""
    guesser = _Guesser(TableSample.of_frame(sample), options)
    guesser.find_text_and_time()
    if "text" not in guesser.chosen and len(sample.columns) == 1:
        guesser.chosen["text"] = sample.columns[0]
    guesser.find_author(None)
    if doubts := {field: found for field, found in guesser.doubts.items() if field in required}:
        raise several_columns(name, doubts)
    header = guesser.header(Guess(is_json_text=guesser.is_json_text()))
    if missing := [field for field in required if field not in header.fields]:
        raise missing_columns(name, guesser.sample, ["id", *missing])
    notes = guesser.notes
    for note in notes.on_guess(header, with_rule=False) + notes.on_doubts(guesser.doubts):
        log.warning("%s: %s.", name, note)
    return header


def examine(sample: TableSample, name: str, options: ReadOptions, earlier: Guess | None) -> Reading:
    """A file that grows keeps its `earlier` guess, for as long as that can still be applied."""
    guesser = _Guesser(sample, options)
    guess, notes, with_rule = guesser.guess(), guesser.notes, not options.rule
    header = match_header(sample.names, options.columns, guess)
    if (
        earlier
        and earlier.premise == guess.premise
        and all(column in sample.names for _, column in earlier.columns if column)
    ):
        before = match_header(sample.names, options.columns, earlier)
        is_clear = not (guesser.doubts or header.missing)
        return Reading(before, tuple(notes.on_change(before, header, with_rule) * is_clear))

    # A table of usual names is not refused for an author in doubt.
    if guesser.doubts.keys() - ({"author"} if guesser.is_named else set()):
        raise several_columns(name, guesser.doubts)
    said = notes.on_guess(header, with_rule) + notes.on_doubts(guesser.doubts)
    if with_rule and guess.rule != "labels" and "hashtags" not in guesser.settled:
        said += notes.on_unused(tags.unused_labels(sample, guesser.taken))
    return Reading(header, tuple(said))


class _Guesser:
    """Settles one field after another, since each narrows the choice for the next."""

    def __init__(self, sample: TableSample, options: ReadOptions) -> None:
        self.sample, self.options = sample, options
        self.by_name = match_header(sample.names, options.columns)
        self.is_named = not self.by_name.missing
        self.settled = named_columns(sample.names, options.columns)
        self.chosen = self.by_name.fields
        self.doubts: dict[str, list[SampledColumn]] = {}
        self.notes = Notes(sample.names, has_usual_names=bool(self.by_name.matches))

    def guess(self) -> Guess:
        options = self.options
        usual = [self.by_name.fields.get(field) for field in ("id", "time", "text")]
        premise = digest(usual, self.settled, options.hashtags, options.label_separator)
        guess = Guess(premise=premise)
        if not (options.id_list and self.by_name.missing in (["text"], ["time", "text"])):
            self.find_text_and_time()
        if not ((text := self.column("text")) and self.column("time")):
            time = self.column("time")
            if not (text or "text" in self.doubts or (time and time.has_dates)):
                self.chosen, self.doubts = self.by_name.fields, {}  # it may be a list of ids
            return self.header(guess).guess
        link = self.find_id(text)
        self.find_author(link)
        provenance = platforms.provenance_of(
            self.sample, self.column("id"), link, self.column("time")
        )
        tagging = tags.TagFinder(
            self.sample,
            text,
            provenance,
            self.column("hashtags"),
            self.taken,
            options,
            self.settled,
        ).tagging()
        self.choose("hashtags", tagging.columns)
        guess = replace(
            guess,
            rule=tagging.rule,
            checks_list=tagging.checks_list,
            label_separator=tagging.label_separator,
            blanks=tagging.blanks,
            derives_ids=not {"id", "url"} & self.chosen.keys(),
            is_json_text=self.is_json_text(),
            has_glued_links=tags.has_glued_links(text),
        )
        return self.header(guess).guess

    def header(self, guess: Guess) -> Header:
        usual = self.by_name.fields
        changes = {field: self.chosen.get(field, "") for field in self.chosen | usual}
        columns = tuple(item for item in changes.items() if item[1] != usual.get(item[0]))
        return match_header(
            self.sample.names, self.options.columns, replace(guess, columns=columns)
        )

    def column(self, field: str) -> SampledColumn | None:
        return self.sample[self.chosen[field]] if field in self.chosen else None

    @property
    def taken(self) -> set[str]:
        return set(self.chosen.values())

    def choose(self, field: str, found: Sequence[SampledColumn | None]) -> None:
        if field in self.settled:
            return
        self.chosen.pop(field, None)
        if len(columns := [column for column in found if column]) > 1:
            self.doubts[field] = columns
        elif columns:
            self.chosen[field] = columns[0].name

    def find_text_and_time(self) -> None:
        sample = self.sample
        if "text" not in self.settled and not {"text", "long_text"} <= self.chosen.keys():
            has_list = "hashtags" in self.chosen
            self.choose("text", texts.text_columns(sample, self.column("text"), has_list))
        if "time" not in self.settled:
            has_clock = self.chosen.get("clock") not in (None, self.chosen.get("time"))
            has_clock = has_clock and times.is_clock(sample[self.chosen["clock"]])
            self.choose("time", times.time_columns(sample, self.column("time"), has_clock))
        if (date := self.column("time")) and (clock := times.clock_column(sample, date)):
            self.chosen.setdefault("clock", clock.name)

    def find_id(self, text: SampledColumn) -> SampledColumn | None:
        """Returns the column of links to the posts, if there is one."""
        usual, url = self.column("id"), self.column("url")
        link = ids.own_link(self.sample, text, url)
        if "id" in self.settled:
            if not usual:
                self.chosen.pop("url", None)
            return link
        found = ids.id_column(self.sample, text, usual, link, self.taken)
        is_by_link = url and not usual and self.is_named
        if url and is_by_link and ids.stays_the_id(self.sample, url, text, link, found):
            return link
        self.choose("id", [found])
        if link or not found:
            self.choose("url", [link])
        return link

    def find_author(self, link: SampledColumn | None) -> None:
        usual = self.column("author")
        if not (usual and usual.first) and "author" not in self.settled:
            self.choose("author", authors.author_columns(self.sample, link, self.taken) or [usual])
        if "author_id" not in self.chosen and self.settled.get("author") != "":
            self.choose("author_id", [authors.author_id_column(self.sample, self.taken)])

    def is_json_text(self) -> bool:
        """A post may be in quotes by itself, but then not all of a file's are."""
        if not ((text := self.column("text")) and text.first):
            return False
        is_telling = self.by_name.is_twarc_csv or any("\\" in cell for cell in text.first)
        return is_telling and text.share(lambda cell: as_json_string(cell) is not None) > 0.9
