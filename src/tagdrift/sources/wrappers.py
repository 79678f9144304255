"""Finding posts inside whatever a platform, a collector or a database wrapped them in."""

import re
from typing import Any

from tagdrift.posts.reasons import Reason
from tagdrift.sources.columns import match_header
from tagdrift.sources.documents import LISTS
from tagdrift.sources.guessing.sample import is_a_date
from tagdrift.sources.layouts.registry import layout_of
from tagdrift.sources.normalize import RawPost
from tagdrift.sources.options import Columns

MAX_COLUMN_DEPTH = 3

_DEEPEST = 40  # levels at which posts are looked for
_PROBED = 20  # items of a list, of which one must be a post
# What lies under such a key is about posts or private, though it may have a time and a text.
_BESIDE_POSTS = re.compile(
    r"\b(?:sub|group)?(comments?|repl(?:y|ies|ied)|quote[sd]?|retweet(?:s|ed)?|parents?|chats?"
    r"|include[sd]?|direct|like[sd]?|favou?rite[sd]?|errors?|searches)"
    r"(?:(?:list|log|message|thread|tweet|post)s?|history|status)?\b|^(users?|authors?|accounts?)$"
)
_BETWEEN_WORDS = re.compile(r"[\W_\d]+|(?<=[a-z])(?=[A-Z])")
_UNIX_TIME = re.compile(r"1\d{9}(\d{3})?(\.\d+)?")
_ID = re.compile(r"(^|[ _])(id|Id|ID)$|[a-z]I[dD]$")
_LONG_NUMBER = re.compile(r"\d{9,}")
_PROSE = re.compile(r"\S \S+ \S|[#\uff03]\w|[\u3040-\u9fff]{4}")
_BSON = {"$oid", "$date", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal"}
HAS_BSON = re.compile(r'"\$(?:oid|date|number[A-Z]\w+)"\s*:')


class Skipped(RawPost):
    """In the place of a comment or the like, so that it is counted."""

    word: str = ""  # of its key, which as a whole may be someone's name


def without_bson(value: Any) -> Any:
    """MongoDB's `{"$date": ...}` and its kin as the values that they stand for."""
    if isinstance(value, list):
        return list(map(without_bson, value))
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and not _BSON.isdisjoint(value):
        return without_bson(*value.values())
    return {key: without_bson(item) for key, item in value.items()}


def flat(value: dict[str, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """As a table's row, with nested keys joined by dots."""
    row = {}
    for key, item in value.items():
        if isinstance(item, dict) and key == "_source" and not prefix:  # Elasticsearch's
            row.update(flat(item))
        elif isinstance(item, dict) and depth < MAX_COLUMN_DEPTH:
            row.update(flat(item, f"{prefix}{key}.", depth + 1))
        else:
            row[f"{prefix}{key}"] = item
    return row


def in_page(page: dict[str, Any], columns: Columns) -> Any:
    """What lies under one of the usual keys, with the authors that X lists apart put back."""
    keys = (*LISTS, "tweet", "payload")
    inside = next((item for item in map(page.get, keys) if isinstance(item, list | dict)), None)
    if inside is None or _is_a_row(page, columns):
        return None
    match page:
        case {"data": list(posts), "meta": {"newest_id": _}}:
            # Until 2022 a post of X came with only its id and text, unless more was asked for.
            v2_only: dict[str, Any] = {"edit_history_tweet_ids": []}
            inside = [v2_only | post if isinstance(post, dict) else post for post in posts]
    match page.get("includes"):
        case {"users": list(users)}:
            by_id = {str(user.get("id")): user for user in users if isinstance(user, dict)}
            return [
                {"author": by_id.get(str(post.get("author_id")))} | post
                if isinstance(post, dict)
                else post
                for post in (inside if isinstance(inside, list) else [inside])
            ]
    return inside


def _is_a_row(value: dict[str, Any], columns: Columns) -> bool:
    """A page may have a `message` too, such as "success", but then it has no time or hashtag."""
    cells = {key: item for key, item in value.items() if not isinstance(item, list | dict)}
    header = match_header(cells, columns)
    if "text" in header.missing:
        return False
    text = str(cells[header.fields["text"]])
    return "#" in text or (len(header.missing) < 2 and text.lower() not in ("ok", "success", ""))


def posts_in(value: dict[str, Any], row: dict[str, Any], columns: Columns) -> list[Any]:
    """The posts under other keys, at any depth. There are none if it is itself a post, or `row`.

    A wrapper may have a time and a title of its own, but then no id, no hashtag and several posts.
    """
    is_flat = row.keys() == value.keys() and list not in map(type, value.values())
    if is_flat or not (missing := match_header(row, columns).missing):
        return []
    skipped: list[Skipped] = []
    if missing != ["id"] and not _has_time_and_text(value):
        posts = _transposed(value) or _below(value, columns, 0, skipped)
        return posts and posts + skipped
    if any(
        _ID.search(key) or (isinstance(cell, str) and "#" in cell) for key, cell in value.items()
    ):
        return []
    posts = _below({key: value[key] for key in value if key != "messages"}, columns, 0, skipped)
    return posts + skipped if len(posts) > 1 else []


def is_a_post(value: Any, columns: Columns) -> bool:
    if not isinstance(value, dict):
        return False
    if layout_of(value):
        return True
    row = flat(value)
    return is_named(row, columns) or _has_time_and_text(row)


def is_named(row: dict[str, Any], columns: Columns) -> bool:
    """Whether its names alone give a time and a text."""
    return match_header(row, columns).missing in ([], ["id"])


def _below(value: Any, columns: Columns, depth: int, skipped: list[Skipped] | None) -> list[Any]:
    if depth > _DEEPEST or not isinstance(value, list | dict):
        return []
    if isinstance(value, list):
        items = value
    else:
        if depth and layout_of(value):
            return [value]
        items = []
        for key, item in value.items():
            if not (beside := _BESIDE_POSTS.search(_BETWEEN_WORDS.sub(" ", key).lower())):
                items.append(item)
            elif skipped is not None:
                count = len(_below(item, columns, depth + 1, None))
                skipped += [Skipped(dropped=Reason.NOT_A_POST, word=beside[0])] * count
    is_listing = isinstance(value, list) or _is_keyed(value)
    if is_listing and any(is_a_post(item, columns) for item in items[:_PROBED]):
        if isinstance(value, dict) and all(map(_LONG_NUMBER.fullmatch, value)):
            return [{"id": key} | item for key, item in value.items()]
        return items
    return [post for item in items for post in _below(item, columns, depth + 1, skipped)]


def _is_keyed(value: dict[str, Any]) -> bool:
    """Whether it lists objects by their ids."""
    return all(isinstance(item, dict) and re.search(r"\d", key) for key, item in value.items())


def _has_time_and_text(row: dict[str, Any]) -> bool:
    cells = [str(cell)[:300] for cell in row.values() if isinstance(cell, str | int)]
    others = [cell for cell in cells if not (is_a_date(cell) or _UNIX_TIME.fullmatch(cell))]
    return len(others) < len(cells) and any(map(_PROSE.search, others))


def _transposed(value: dict[str, Any]) -> list[Any]:
    """The rows of a data frame that pandas wrote by column, as it does by default."""
    first = next(iter(value.values()))
    if not (isinstance(first, dict) and first and all(map(str.isdecimal, first))):
        return []
    if not all(
        isinstance(cells, dict) and cells.keys() == first.keys() for cells in value.values()
    ):
        return []
    return [{name: cells[row] for name, cells in value.items()} for row in first]
