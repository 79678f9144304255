"""What a first look at a file finds, and whether that makes it posts, ids or neither."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import polars as pl

from tagdrift.errors import SourceError
from tagdrift.sources.columns import Header, match_header
from tagdrift.sources.guess import Guess
from tagdrift.sources.guessing import Reading, examine
from tagdrift.sources.guessing.ids import may_be_looked_up
from tagdrift.sources.guessing.messages import Ambiguous, missing_columns
from tagdrift.sources.guessing.sample import TableSample, has_hashtag, is_a_date
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import Stream

_CLOCK_OR_SENTENCE = re.compile(r"\d:\d\d|(\S\s+\S+){4}")


@dataclass(frozen=True)
class RawTable:
    """What a format makes of a stream."""

    raw_posts: Callable[[Header], Iterator[pl.DataFrame]]  # reads it all, in batches
    sample: TableSample | None = (
        None  # None where the layout is a platform's own, or there is nothing
    )
    id_column: str | None = None  # of a list of ids that has no header


@dataclass(frozen=True)
class Contents:
    stream: Stream
    raw_posts: Callable[[], Iterator[pl.DataFrame]]
    header: Header | None = None  # None where there is no sample
    sample: TableSample | None = None
    reading: Reading | None = None
    ambiguity: Ambiguous | None = None

    @classmethod
    def of(
        cls, stream: Stream, table: RawTable, options: ReadOptions, earlier: Guess | None
    ) -> "Contents":
        if not (sample := table.sample):
            return cls(stream, lambda: table.raw_posts(Header(())))
        reading = ambiguity = None
        header = match_header(sample.names, options.columns)
        try:
            reading = examine(sample, stream.name, options, earlier)
            header = reading.header
        except Ambiguous as error:
            ambiguity = error
        if table.id_column and "text" in header.missing:
            header = Header(((("id", table.id_column)),))
        return cls(stream, lambda: table.raw_posts(header), header, sample, reading, ambiguity)

    def is_id_list(self, options: ReadOptions) -> bool:
        if not (self.header and self.sample) or self.ambiguity:
            return False
        if self.header.missing not in (["text"], ["time", "text"]):
            return False
        fields = self.header.fields
        ids = [self.sample[fields[field]] for field in ("id", "url") if field in fields]
        # Times or sentences beside the ids belong to posts.
        has_posts = len(self.sample.names) > 1 and any(
            column.share(_is_of_a_post) for column in self.sample
        )
        are_ids = any(may_be_looked_up(column, len(self.sample.names) == 1) for column in ids)
        return options.id_list or ("time" in self.header.missing and are_ids and not has_posts)

    def refusal(self, options: ReadOptions) -> SourceError | None:
        """Why posts cannot be read from it, if they cannot."""
        if self.ambiguity or not (self.header and self.sample and self.header.missing):
            return self.ambiguity
        if self.is_id_list(options):
            cause = "is a list of ids, with no text."
            remedy = "Its posts have to be looked up. If it has texts, set `read.columns.text`."
            return self.stream.error(cause, remedy)
        return missing_columns(self.stream.name, self.sample, self.header.missing)


def _is_of_a_post(cell: str) -> bool:
    return is_a_date(cell) or has_hashtag(cell) or bool(_CLOCK_OR_SENTENCE.search(cell))
