"""Finding a table's columns by what they hold, where names and settings do not settle it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from tagdrift.digests import digest
from tagdrift.posts.rules import HashtagRule
from tagdrift.sources.cells import as_json_string
from tagdrift.sources.columns import Header, match_header, named_columns
from tagdrift.sources.guess import Guess
from tagdrift.sources.guessing import authors, hints, ids, tags, texts, times
from tagdrift.sources.guessing.messages import Ambiguous, description, missing_columns, quoted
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
        raise Ambiguous(name, doubts)
    header = guesser.header(Guess(is_json_text=guesser.is_json_text()))
    if missing := [field for field in required if field not in header.fields]:
        raise missing_columns(name, guesser.sample, ["id", *missing])
    for note in _notes(header, guesser.doubts, with_rule=False):
        log.warning("%s: %s.", name, note)
    return header


def examine(sample: TableSample, name: str, options: ReadOptions, earlier: Guess | None) -> Reading:
    """A file that grows keeps its `earlier` guess, for as long as that can still be applied."""
    guesser = _Guesser(sample, options)
    guess = guesser.guess()
    if (
        earlier
        and earlier.premise == guess.premise
        and all(column in sample.names for _, column in earlier.columns if column)
    ):
        header = match_header(sample.names, options.columns, earlier)
        now = description(match_header(sample.names, options.columns, guess), with_rule=True)
        has_changed = not guesser.doubts and now not in ("", description(header, with_rule=True))
        note = f"read as before; its rows now suggest {now}, which [read] in tagdrift.toml can set"
        return Reading(header, (note,) if has_changed else ())

    header = match_header(sample.names, options.columns, guess)
    # A table of usual names is not refused for an author in doubt.
    if guesser.doubts.keys() - ({"author"} if guesser.is_named else set()):
        raise Ambiguous(name, guesser.doubts)
    return Reading(header, _notes(header, guesser.doubts, with_rule=not options.rule))


def _notes(
    header: Header, doubts: dict[str, list[SampledColumn]], with_rule: bool
) -> tuple[str, ...]:
    notes = [f"took {said}"] if (said := description(header, with_rule)) else []
    for field, rivals in doubts.items():
        names = " or ".join(quoted(column.name) for column in rivals)
        notes.append(f"took no {field}; set `read.columns.{field}` if it is {names}")
    return tuple(notes)


class _Guesser:
    """Settles one field after another, since each narrows the choice for the next."""

    def __init__(self, sample: TableSample, options: ReadOptions) -> None:
        self.sample, self.options = sample, options
        self.by_name = match_header(sample.names, options.columns)
        self.is_named = not self.by_name.missing
        self.settled = named_columns(sample.names, options.columns)
        self.chosen = self.by_name.fields
        self.doubts: dict[str, list[SampledColumn]] = {}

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
        guess = replace(
            self.find_hashtags(text, link, guess),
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
        if url and not usual and self.is_named and ids.stays_the_id(url, text, link, found):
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

    def find_hashtags(self, text: SampledColumn, link: SampledColumn | None, guess: Guess) -> Guess:
        post_id, asked = self.column("id"), self.options.rule
        platform = tags.platform_of(self.sample, [column for column in (post_id, link) if column])
        rule: HashtagRule = asked or tags.rule_in(text, platform)
        is_doubtful = rule != "x" or 0 < text.tagged_share <= tags.STRAY
        is_on_x = not platform and is_doubtful and tags.has_x_ids(post_id, self.column("time"))
        rule = asked or ("x" if is_on_x else rule)
        listed, is_given = self.column("hashtags"), "hashtags" in self.settled

        is_of_labels = asked == "labels" or (not asked and listed and tags.in_angles(listed))
        if not is_of_labels and tags.has_hashtags(text, bool(platform or is_on_x or asked)):
            if not listed or is_given:
                return replace(guess, rule=rule)
            is_checked = tags.is_borne_out(listed, text)
            if not is_checked and not listed.is_called(hints.HASHTAGS):
                self.choose("hashtags", [])
            return replace(guess, rule=rule, checks_list=is_checked)

        if (
            listed
            and not (is_given or is_of_labels)
            and text.tagged
            and tags.is_borne_out(listed, text)
        ):
            return replace(guess, rule=rule, checks_list=True)
        if not (listed and listed.first):
            self.choose("hashtags", tags.list_columns(self.sample, self.taken) or [listed])
        listed = self.column("hashtags")
        if not (listed and (is_of_labels or (not asked and tags.holds_labels(listed)))):
            return replace(guess, rule=rule)
        separator = self.options.label_separator
        separator = tags.label_separator(listed) if separator == "auto" else separator
        return replace(guess, rule="labels", label_separator=separator)

    def is_json_text(self) -> bool:
        """A post may be in quotes by itself, but then not all of a file's are."""
        if not ((text := self.column("text")) and text.first):
            return False
        is_telling = self.by_name.is_twarc_csv or any("\\" in cell for cell in text.first)
        return is_telling and text.share(lambda cell: as_json_string(cell) is not None) > 0.9
