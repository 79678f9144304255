"""JSON objects to drafts: a platform's own by its layout, and any other as a table's row."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec
import polars as pl

from tagdrift.posts.reasons import Reason
from tagdrift.sources import documents
from tagdrift.sources.archive import archive_posts, is_archive
from tagdrift.sources.columns import Header, match_header, table_drafts
from tagdrift.sources.contents import SAMPLE_ROWS, Contents
from tagdrift.sources.drafts import BATCH_CHARACTERS, BATCH_ROWS, Draft, draft_frame, text_column
from tagdrift.sources.layouts import bluesky, mastodon, x
from tagdrift.sources.options import Columns, ReadOptions
from tagdrift.sources.streams import Stream

_ONLY_IN_V2 = "edit_history_tweet_ids edit_history_post_ids note_tweet note_post withheld __twarc"

# The keys that give each layout away. The first that fits is taken.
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
NOTICES = {"delete", "limit", "scrub_geo", "status_withheld", "user_withheld", "disconnect"}
NOTICES |= {"warning", "errors", "meta", "$type", "__twarc"}
MAX_COLUMN_DEPTH = 3

Record = Draft | dict[str, Any]  # a dict is a table's row, with nested keys joined by dots
Numbered = tuple[int, Record, int]  # with its line before it and its size after

_POST_V1 = msgspec.json.Decoder(x.PostV1, strict=False, float_hook=str)


def records_of(value: Any, columns: Columns) -> Iterator[Record]:
    """The posts in one JSON value, which may be a post, an envelope, a page or a list."""
    if isinstance(value, list):
        for item in value:
            yield from records_of(item, columns)
    elif not isinstance(value, dict):
        yield Draft(dropped=Reason.MALFORMED if value is documents.BROKEN else Reason.NOT_A_POST)
    elif layout := _layout_of(value):
        try:
            yield msgspec.convert(value, layout, strict=False).draft()
        except (ValueError, OverflowError):
            # X's posts that went through a data frame keep their names, but not their types.
            yield _flat(value) if issubclass(layout, x.Body) else Draft(dropped=Reason.MALFORMED)
    elif (inside := _contents_of(value, columns)) is not None:
        yield from records_of(inside, columns)
    elif value.keys() <= NOTICES:
        yield Draft(dropped=Reason.NOT_A_POST)
    else:
        yield _flat(value)


def _layout_of(value: dict[str, Any]) -> Any:
    if isinstance(post := value.get("post"), dict) and "record" in post:
        return bluesky.FeedItem
    keys = value.keys()
    return next((layout for marks, layout in LAYOUTS if keys >= marks), None)


def _contents_of(envelope: dict[str, Any], columns: Columns) -> Any:
    """What a page or an envelope holds, with the authors that X lists apart put back."""
    keys = (*documents.LISTS, "tweet", "payload")
    inside = next((envelope[k] for k in keys if isinstance(envelope.get(k), list | dict)), None)
    cells = (key for key, item in envelope.items() if not isinstance(item, list | dict))
    if inside is None or "text" not in match_header(cells, columns).missing:
        return None
    match envelope:
        case {"data": list(posts), "meta": {"newest_id": _}}:
            # Until 2022 a post of X came with only its id and text, unless more was asked for.
            marked: dict[str, Any] = {"edit_history_tweet_ids": []}
            inside = [marked | post if isinstance(post, dict) else post for post in posts]
    match envelope.get("includes"):
        case {"users": list(users)}:
            by_id = {str(user.get("id")): user for user in users if isinstance(user, dict)}
            posts = inside if isinstance(inside, list) else [inside]
            return [
                {"author": by_id.get(str(post.get("author_id")))} | post
                if isinstance(post, dict)
                else post
                for post in posts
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


def _by_line(stream: Stream, columns: Columns) -> Iterator[Numbered]:
    is_v1 = False
    for number, line in enumerate(stream.lines(), 1):
        if is_v1:  # the largest dumps: decoding straight to the layout skips most of each line
            try:
                draft = _POST_V1.decode(line).draft()
            except ValueError:
                pass
            else:
                yield number, draft, len(line) // 8  # a draft keeps a small part of its line
                continue
        if line.strip() and not line.startswith(("//", "```")):
            value = documents.decode(line)
            is_v1 = isinstance(value, dict) and _layout_of(value) is x.PostV1
            for index, record in enumerate(records_of(value, columns)):
                yield number, record, 0 if index else len(line)


def _by_position(values: Iterable[tuple[Any, int]], columns: Columns) -> Iterator[Numbered]:
    number = 0
    for value, size in values:
        for index, record in enumerate(records_of(value, columns)):
            yield (number := number + 1), record, 0 if index else size


def _records(stream: Stream, columns: Columns) -> Iterator[Numbered]:
    try:
        if is_archive(stream):
            yield from _by_position(archive_posts(stream), columns)
        elif documents.has_json_lines(stream):
            yield from _by_line(stream, columns)
        else:
            start = documents.opening(stream.head) or 0
            yield from _by_position(documents.values(stream, start), columns)
    except RecursionError:
        cause = "holds JSON that is nested many hundreds of levels deep."
        raise stream.error(cause, "Posts never are. Leave this file out.") from None


def json_contents(stream: Stream, options: ReadOptions) -> Contents:
    def drafts() -> Iterator[pl.DataFrame]:
        return batches(_records(stream, options.columns), options.columns)

    rows = []
    for _, record, _ in islice(_records(stream, options.columns), 10 * SAMPLE_ROWS):
        if isinstance(record, dict):
            if not match_header(record, options.columns).missing:
                return Contents(stream, drafts)
            rows.append({name[:100]: str(cell)[:500] for name, cell in islice(record.items(), 200)})
        elif record.id or record.time:
            return Contents(stream, drafts)
    if not rows:
        return Contents(stream, drafts)
    names = tuple(dict.fromkeys(name for row in rows for name in row))
    sample = [cell for row in rows[:SAMPLE_ROWS] for cell in row.values()]
    return Contents(stream, drafts, match_header(names, options.columns), names, sample)


def batches(records: Iterator[Numbered], columns: Columns) -> Iterator[pl.DataFrame]:
    """Frames of drafts, in the order of `records`."""
    while True:
        drafts: list[Draft] = []
        lines: list[int] = []
        places: dict[Header | None, list[int]] = defaultdict(list)
        tables: dict[Header, list[list[str | None]]] = defaultdict(list)
        size = 0
        for line, record, length in islice(records, BATCH_ROWS):
            header = None
            if isinstance(record, Draft):
                drafts.append(record)
            elif len((header := match_header(record, columns)).missing) == 3:
                header = None
                drafts.append(Draft(dropped=Reason.NOT_A_POST))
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
        frame = pl.concat([draft_frame(drafts, places[None]), *parts], how="diagonal")
        yield frame.sort("line").with_columns(line=pl.Series(lines, dtype=pl.Int64))


def _cell(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str) if value != [] else None


def _table(rows: list[list[str | None]], header: Header, places: list[int]) -> pl.DataFrame:
    cells = dict(zip(header.fields, map(text_column, zip(*rows, strict=True)), strict=True))
    return table_drafts(pl.DataFrame({**cells, "line": places}).with_columns(dropped=None), header)
