"""Files to rows, of posts or of ids. A file's format is told from its content, never its name."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from tagdrift.posts.identity import BLUESKY_ID, MASTODON_ID, id_in_url
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import ROW, first_reason
from tagdrift.sources.contents import Contents
from tagdrift.sources.dates import settle_day_first
from tagdrift.sources.documents import decode
from tagdrift.sources.formats import delimited, json_text, parquet, tar, x_archive
from tagdrift.sources.normalize import CLOCK_SKEW, check_ids, to_rows, with_ids
from tagdrift.sources.notices import notices_in
from tagdrift.sources.objects import batches, records_of
from tagdrift.sources.options import Columns, ReadOptions
from tagdrift.sources.post_ids import snowflake_time
from tagdrift.sources.streams import Stream, streams_of

_OF_A_ROW = {name: ROW[name] for name in ("id", "created_at", "line", "dropped")}
ID_ROW = pl.Schema({"platform": pl.String(), **_OF_A_ROW})

_SHAPES = {"x": r"^[1-9][0-9]{0,18}$", "bluesky": BLUESKY_ID, "mastodon": MASTODON_ID}


class Format(Protocol):
    """What a module of `formats` defines."""

    def recognizes(self, stream: Stream) -> bool:
        """Whether the stream is in this format, going by its `start` or its `head`."""

    def contents(self, stream: Stream, options: ReadOptions) -> Contents: ...


# The first that recognizes a stream reads it.
FORMATS: tuple[Format, ...] = (parquet, tar, x_archive, json_text, delimited)


def read_rows(
    path: Path, options: ReadOptions, on_notices: Callable[[pl.DataFrame], object] | None = None
) -> Iterator[pl.DataFrame]:
    """One `ROW` for each record of the file, in order and in batches of bounded size.

    The deletions, account events and edits among them also go to `on_notices`, as `NOTICE`s.
    """
    for contents in contents_in(path, options):
        if refusal := contents.refusal(options):
            raise refusal
        is_day_first = day_first_test(contents, options)
        for raw_posts in map(with_ids, contents.raw_posts()):
            check_ids(raw_posts, contents.stream, options.round_ids)
            if on_notices and len(notices := notices_in(raw_posts)):
                on_notices(notices)
            yield to_rows(raw_posts, options.timezone, is_day_first)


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


def contents_of(stream: Stream, options: ReadOptions) -> Contents:
    file_format = next(candidate for candidate in FORMATS if candidate.recognizes(stream))
    return file_format.contents(stream, options)


def contents_in(path: Path, options: ReadOptions) -> Iterator[Contents]:
    """Of the file or, if it is a zip, of each member that may hold posts."""
    return (contents_of(stream, options) for stream in streams_of(path, options.encoding))


def day_first_test(contents: Contents, options: ReadOptions) -> Callable[[], bool]:
    """Its first call reads the whole file, whose last row may be the one that settles it."""
    stream, order = contents.stream, options.date_order
    return cache(lambda: settle_day_first(map(with_ids, contents.raw_posts()), stream, order))


def is_id_list(path: Path, options: ReadOptions) -> bool:
    """Looks only at the file's start. Raises `SourceError` if the file cannot be opened."""
    return all(contents.is_id_list(options) for contents in contents_in(path, options))


def read_ids(path: Path, options: ReadOptions) -> Iterator[pl.DataFrame]:
    """One `ID_ROW` for each row of the list, in order. Ids that repeat are not merged."""
    post_id, moment = pl.col("id"), pl.col("created_at")
    # A bare number is X's, unless the URL beside it shows that it is a Mastodon server's,
    # or only the number of its row.
    linked = id_in_url(pl.col("url"))
    is_linked = linked.str.ends_with(post_id) | post_id.str.contains(r"^[0-9]{1,10}$")
    best_id = pl.coalesce(pl.when(is_linked).then(linked), post_id)
    platform = pl.coalesce(
        pl.when(post_id.str.contains(shape)).then(pl.lit(name)) for name, shape in _SHAPES.items()
    )
    is_future = moment > datetime.now(UTC) + CLOCK_SKEW
    reasons = {Reason.NO_ID: pl.col("platform").is_null(), Reason.FUTURE_DATE: is_future}
    dropped = pl.coalesce("dropped", first_reason(reasons))
    for contents in contents_in(path, options):
        for raw_posts in map(with_ids, contents.raw_posts()):
            check_ids(raw_posts, contents.stream, options.round_ids)
            yield (
                raw_posts.with_columns(id=best_id)
                .with_columns(platform=platform, created_at=snowflake_time(post_id))
                .with_columns(
                    id=pl.when(pl.col("platform").is_not_null()).then(post_id),
                    created_at=pl.when(~is_future).then(moment),
                    dropped=dropped,
                )
                .select(ID_ROW.names())
            )
