"""Objects to raw posts: a platform's own by its layout, and any other as a table's row."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
import polars as pl

from tagdrift.posts.reasons import Reason
from tagdrift.sources.columns import Header, from_table, match_header
from tagdrift.sources.contents import SAMPLE_ROWS, Contents
from tagdrift.sources.documents import BROKEN, LISTS
from tagdrift.sources.layouts import bluesky, mastodon, x
from tagdrift.sources.normalize import BATCH_CHARACTERS, BATCH_ROWS, RawPost, raw_frame, text_column
from tagdrift.sources.options import Columns, ReadOptions
from tagdrift.sources.streams import Stream

_ONLY_IN_V2 = "edit_history_tweet_ids edit_history_post_ids note_tweet note_post withheld __twarc"

# The keys that give each layout away. The first that fits is taken.
# A layout is a `msgspec.Struct` with a method `raw_post`.
LAYOUTS: list[tuple[set[str], Any]] = [
    ({"id_str", "entities"}, x.PostV1),
    *(({"id", "text", key}, x.PostV2) for key in _ONLY_IN_V2.split()),
    ({"rest_id", "legacy"}, x.WebPost),
    ({"uri", "author", "record"}, bluesky.PostView),
    ({"did", "time_us"}, bluesky.EventV1),
    ({"did", "seq"}, bluesky.EventV2),
    ({"uri", "account", "content"}, mastodon.Status),
    ({"type", "actor", "object"}, mastodon.Activity),
    ({"attributedTo", "content"}, mastodon.Note),
]
# What streams and APIs send between posts.
NOTICES = {*x.STATUS_OF, "limit", "scrub_geo", "disconnect", "warning", "errors", "meta"}
NOTICES |= {"$type", "__twarc"}
MAX_COLUMN_DEPTH = 3

Record = RawPost | dict[str, Any]  # a dict is a table's row, with nested keys joined by dots
Numbered = tuple[int, Record, int]  # with its line before it and its size after


def records_of(value: Any, columns: Columns) -> Iterator[Record]:
    """The posts in one JSON value, which may be a post, an envelope, a page or a list."""
    if isinstance(value, list):
        for item in value:
            yield from records_of(item, columns)
    elif not isinstance(value, dict):
        yield RawPost(dropped=Reason.MALFORMED if value is BROKEN else Reason.NOT_A_POST)
    elif layout := layout_of(value):
        try:
            yield msgspec.convert(value, layout, strict=False).raw_post()
        except (ValueError, OverflowError):
            # X's posts that went through a data frame keep their names, but not their types.
            yield _flat(value) if issubclass(layout, x.Body) else RawPost(dropped=Reason.MALFORMED)
    elif (inside := _unwrapped(value, columns)) is not None:
        yield from records_of(inside, columns)
    elif value.keys() <= NOTICES:
        yield RawPost(dropped=Reason.NOT_A_POST, notice=x.notice_in(value))
    else:
        yield _flat(value)


def layout_of(value: dict[str, Any]) -> Any:
    if isinstance(post := value.get("post"), dict) and "record" in post:
        return bluesky.FeedItem
    keys = value.keys()
    return next((layout for telling, layout in LAYOUTS if keys >= telling), None)


def _unwrapped(envelope: dict[str, Any], columns: Columns) -> Any:
    """What a page or an envelope holds, with the authors that X lists apart put back."""
    keys = (*LISTS, "tweet", "payload")
    inside = next((item for item in map(envelope.get, keys) if isinstance(item, list | dict)), None)
    cells = (key for key, item in envelope.items() if not isinstance(item, list | dict))
    if inside is None or "text" not in match_header(cells, columns).missing:
        return None
    match envelope:
        case {"data": list(posts), "meta": {"newest_id": _}}:
            # Until 2022 a post of X came with only its id and text, unless more was asked for.
            v2_only: dict[str, Any] = {"edit_history_tweet_ids": []}
            inside = [v2_only | post if isinstance(post, dict) else post for post in posts]
    match envelope.get("includes"):
        case {"users": list(users)}:
            by_id = {str(user.get("id")): user for user in users if isinstance(user, dict)}
            return [
                {"author": by_id.get(str(post.get("author_id")))} | post
                if isinstance(post, dict)
                else post
                for post in (inside if isinstance(inside, list) else [inside])
            ]
    return inside


def _flat(value: dict[str, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    row = {}
    for key, item in value.items():
        if isinstance(item, dict) and depth < MAX_COLUMN_DEPTH:
            row.update(_flat(item, f"{prefix}{key}.", depth + 1))
        else:
            row[f"{prefix}{key}"] = item
    return row


def by_position(values: Iterable[tuple[Any, int]], columns: Columns) -> Iterator[Numbered]:
    """For values, each with its size, in a file whose lines mean nothing."""
    number = 0
    for value, size in values:
        for index, record in enumerate(records_of(value, columns)):
            yield (number := number + 1), record, 0 if index else size


def record_contents(
    stream: Stream, options: ReadOptions, read: Callable[[], Iterator[Numbered]]
) -> Contents:
    """For a format whose records come one by one. Each call of `read` starts the stream again."""

    def records() -> Iterator[Numbered]:
        try:
            yield from read()
        except RecursionError:
            cause = "holds JSON that is nested many hundreds of levels deep."
            raise stream.error(cause, "Posts never are. Leave this file out.") from None

    def raw_posts() -> Iterator[pl.DataFrame]:
        return batches(records(), options.columns)

    rows = []
    for _, record, _ in islice(records(), 10 * SAMPLE_ROWS):
        if isinstance(record, dict):
            if not match_header(record, options.columns).missing:
                return Contents(stream, raw_posts)
            rows.append({name[:100]: str(cell)[:500] for name, cell in islice(record.items(), 200)})
        elif record.id or record.time:
            return Contents(stream, raw_posts)
    if not rows:
        return Contents(stream, raw_posts)
    names = tuple(dict.fromkeys(name for row in rows for name in row))
    sample = [cell for row in rows[:SAMPLE_ROWS] for cell in row.values()]
    return Contents(stream, raw_posts, match_header(names, options.columns), names, sample)


def batches(records: Iterator[Numbered], columns: Columns) -> Iterator[pl.DataFrame]:
    """Frames of raw posts, in the order of `records`."""
    while True:
        raw_posts: list[RawPost] = []
        lines: list[int] = []
        places: dict[Header | None, list[int]] = defaultdict(list)
        tables: dict[Header, list[list[str | None]]] = defaultdict(list)
        size = 0
        for line, record, length in islice(records, BATCH_ROWS):
            header = None
            if isinstance(record, RawPost):
                raw_posts.append(record)
            elif len((header := match_header(record, columns)).missing) == 3:
                header = None
                raw_posts.append(RawPost(dropped=Reason.NOT_A_POST))
            else:
                tables[header].append([_cell(record[name]) for _, name in header.matches])
            places[header].append(len(lines))
            lines.append(line)
            if (size := size + length) > BATCH_CHARACTERS:
                break
        if not lines:
            return
        # Until the parts are put back in order, `line` holds each row's place in the batch.
        parts = [_table(rows, header, places[header]) for header, rows in tables.items()]
        frame = pl.concat([raw_frame(raw_posts, places[None]), *parts], how="diagonal")
        yield frame.sort("line").with_columns(line=pl.Series(lines, dtype=pl.Int64))


def _cell(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str) if value != [] else None


def _table(rows: list[list[str | None]], header: Header, places: list[int]) -> pl.DataFrame:
    cells = dict(zip(header.fields, map(text_column, zip(*rows, strict=True)), strict=True))
    return from_table(pl.DataFrame({**cells, "line": places}).with_columns(dropped=None), header)
