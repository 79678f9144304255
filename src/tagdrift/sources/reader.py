"""Files to rows, of posts or of ids. A file's format is told from its content, never its name."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from tagdrift.digests import digest
from tagdrift.posts.rules import HashtagRule
from tagdrift.sources.columns import Header
from tagdrift.sources.contents import Contents, RawTable
from tagdrift.sources.dates import settle_day_first
from tagdrift.sources.documents import decode
from tagdrift.sources.files import IsStored, nothing_stored
from tagdrift.sources.formats import (
    delimited,
    folder,
    json_text,
    nested,
    parquet,
    stack_exchange,
    x_archive,
)
from tagdrift.sources.guess import Guess
from tagdrift.sources.id_rows import id_rows
from tagdrift.sources.normalize import check_ids, to_rows, with_ids
from tagdrift.sources.notices import notices_in
from tagdrift.sources.objects import batches, records_of
from tagdrift.sources.options import Columns, ReadOptions
from tagdrift.sources.streams import Stream, streams_of


class Format(Protocol):
    """What a module of `formats` defines."""

    def recognizes(self, stream: Stream) -> bool:
        """Whether the stream is in this format, going by its `start` or its `head`."""

    def table_in(self, stream: Stream, options: ReadOptions) -> RawTable: ...


# The first that recognizes a stream reads it.
FORMATS: tuple[Format, ...] = (
    folder,
    nested,
    parquet,
    x_archive,
    stack_exchange,
    json_text,
    delimited,
)


class FileReader:
    """One reading of a file, which keeps what it guessed for the next."""

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        earlier: Mapping[str, Guess] | None = None,
        is_stored: IsStored = nothing_stored,
        is_replaced: bool = False,
    ) -> None:
        """A file that `is_replaced` for each reading, and does not grow, is guessed afresh."""
        self._is_stored, self._is_replaced = is_stored, is_replaced
        self._path, self._options, self._earlier = path, options, earlier or {}
        self.guesses = dict(self._earlier)  # by member, of the tables that gave posts
        self.notes: list[str] = []  # on the guesses that `rows` made, for the user
        self._posts = Counter[HashtagRule]()
        self._date_orders: set[bool] = set()

    @property
    def hashtag_rule(self) -> HashtagRule | None:
        """Of most of the posts that `rows` has given."""
        return max(self._posts, key=self._posts.__getitem__, default=None)

    def calendar(self) -> str:
        """A token for how `rows` has read dates: their zone, and which number is the day."""
        return digest(self._options.timezone, sorted(self._date_orders))

    @property
    def is_id_list(self) -> bool:
        """Looks only at the file's start. Raises `SourceError` if the file cannot be opened."""
        return all(contents.is_id_list(self._options) for contents in self.contents())

    def rows(
        self, on_notices: Callable[[pl.DataFrame], object] | None = None
    ) -> Iterator[pl.DataFrame]:
        """One `ROW` for each record of the file, in order and in batches of bounded size.

        The deletions, account events and edits among them also go to `on_notices`, as `NOTICE`s.
        """
        options = self._options
        for contents in self.contents():
            if refusal := contents.refusal(options):
                raise refusal
            notes = contents.reading.notes if contents.reading else ()
            self.notes += [note for note in notes if note not in self.notes]
            is_day_first = partial(self._noting_order, day_first_test(contents, options))
            for raw_posts in map(with_ids, contents.raw_posts()):
                check_ids(raw_posts, contents.stream, options.round_ids)
                if on_notices and len(notices := notices_in(raw_posts)):
                    on_notices(notices)
                if options.rule:
                    raw_posts = raw_posts.with_columns(rule=pl.lit(options.rule))
                rows = to_rows(raw_posts, options.timezone, is_day_first)
                if len(rules := raw_posts["rule"].filter(rows["dropped"].is_null())):
                    self._posts.update(dict(rules.value_counts(sort=True).iter_rows()))
                    if contents.header:
                        self.guesses[contents.stream.member] = contents.header.guess
                yield rows

    def ids(self) -> Iterator[pl.DataFrame]:
        """One `ID_ROW` for each row of the list, in order. Ids that repeat are not merged."""
        for contents in self.contents():
            yield from id_rows(contents, self._options)

    def contents(self) -> Iterator[Contents]:
        """Of the file or, if it is a container, of each member that may hold posts."""
        yield from self._first
        # Copies, so that what each has read of its start is let go.
        others = (replace(stream) for stream in self._streams[1:] if not stream.is_sheet)
        yield from map(self._contents_of, others)

    def _noting_order(self, is_day_first: Callable[[], bool]) -> bool:
        self._date_orders.add(is_day_first())
        return is_day_first()

    @cached_property
    def _streams(self) -> list[Stream]:
        return streams_of(self._path, self._options.encoding, self._is_stored)

    @cached_property
    def _first(self) -> list[Contents]:
        """The first member, or those sheets of a workbook that have posts, if any has."""
        if not any(stream.is_sheet for stream in self._streams):
            return list(map(self._contents_of, self._streams[:1]))
        sheets = [sheet for sheet in map(self._contents_of, self._streams) if sheet.header]
        in_doubt = [sheet for sheet in sheets if sheet.ambiguity]  # so the workbook is refused
        with_posts = [sheet for sheet in sheets if not sheet.refusal(self._options)]
        return in_doubt[:1] or with_posts or sheets[:1]

    def _contents_of(self, stream: Stream) -> Contents:
        earlier = self._earlier.get(stream.member)
        if earlier and self._is_replaced:
            fresh = contents_of(stream, self._options)
            if fresh.header and not fresh.refusal(self._options):
                earlier = _completed(fresh, fresh.header, earlier)
        return contents_of(stream, self._options, earlier)


def _completed(fresh: Contents, header: Header, earlier: Guess) -> Guess | None:
    """A few rows may show no author and no platform. Then their posts would pass for new ones."""
    guess, fields = header.guess, header.fields
    names = set(fresh.sample.names if fresh.sample else ()) - set(fields.values())
    lacking = {"author", "author_id"} - fields.keys()
    authors = {field: name for field, name in earlier.columns if field in lacking and name in names}
    rule = earlier.rule if (guess.rule, earlier.rule) == ("x", "instagram") else guess.rule
    completed = replace(guess, columns=tuple((dict(guess.columns) | authors).items()), rule=rule)
    return completed if completed != guess else None


def read_rows(
    path: Path, options: ReadOptions, on_notices: Callable[[pl.DataFrame], object] | None = None
) -> Iterator[pl.DataFrame]:
    return FileReader(path, options).rows(on_notices)


def rows_from_objects(values: Iterable[Any]) -> Iterator[pl.DataFrame]:
    """`ROW`s of what a platform sent: posts, events, pages or lists, decoded or as JSON text.

    `line` is the 1-based place in `values` of the value that a row came from.
    """
    columns = Columns()
    decoded = (decode(value) if isinstance(value, str | bytes) else value for value in values)
    records = (
        (number, record, 0)
        for number, value in enumerate(decoded, 1)
        for record in records_of(value, columns)
    )
    for raw_posts in batches(records, columns):
        yield to_rows(with_ids(raw_posts), "UTC", is_day_first=lambda: False)


def contents_of(stream: Stream, options: ReadOptions, earlier: Guess | None = None) -> Contents:
    file_format = next(candidate for candidate in FORMATS if candidate.recognizes(stream))
    return Contents.of(stream, file_format.table_in(stream, options), options, earlier)


def day_first_test(contents: Contents, options: ReadOptions) -> Callable[[], bool]:
    """Its first call reads the whole file, whose last row may be the one that settles it."""
    stream, order = contents.stream, options.date_order
    return cache(lambda: settle_day_first(map(with_ids, contents.raw_posts()), stream, order))


def is_id_list(path: Path, options: ReadOptions) -> bool:
    return FileReader(path, options).is_id_list


def read_ids(path: Path, options: ReadOptions) -> Iterator[pl.DataFrame]:
    return FileReader(path, options).ids()
