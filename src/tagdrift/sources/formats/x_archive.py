"""The personal X archive, whose posts name no author and are cut short if they are long."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from tagdrift.sources.contents import RawTable
from tagdrift.sources.documents import values
from tagdrift.sources.objects import by_position, record_table
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.streams import Stream

_ASSIGNMENT = re.compile(r"\s*window\.YTD\.(\w+)\.part\d+\s*=")
_ODD_ITEM = (KeyError, TypeError, ValueError, AttributeError, OverflowError)


def recognizes(stream: Stream) -> bool:
    return bool(_ASSIGNMENT.match(stream.head))


def table_in(stream: Stream, options: ReadOptions) -> RawTable:
    return record_table(stream, options, lambda: by_position(_posts(stream), options.columns))


def _items(stream: Stream, *kinds: str) -> Iterator[tuple[Any, int]]:
    """The script is never run: it is an assignment, and JSON after that."""
    if (assignment := _ASSIGNMENT.match(stream.head)) and assignment[1] in kinds:
        yield from values(stream, assignment.end())


def _posts(stream: Stream) -> Iterator[tuple[Any, int]]:
    """Its items as whole version 1.1 posts, each with its size."""
    if (assignment := _ASSIGNMENT.match(stream.head)) and assignment[1] not in ("tweet", "tweets"):
        cause = "is a part of an X archive that holds no public posts."
        raise stream.error(cause, "Name the archive's folder or zip, or its data/tweets.js.")
    user, notes = None, defaultdict(list)
    for companion in stream.companions:
        for item, _ in _items(companion, "account"):
            with suppress(*_ODD_ITEM):
                account = item["account"]
                user = {"id_str": account["accountId"], "screen_name": account["username"]}
        for item, _ in _items(companion, "note_tweet"):
            with suppress(*_ODD_ITEM):
                note = item["noteTweet"]
                second = int(datetime.fromisoformat(note["createdAt"]).timestamp())
                notes[second].append(note["core"]["text"])
    for item, size in _items(stream, "tweet", "tweets"):
        post = item.get("tweet", item) if isinstance(item, dict) else item
        with suppress(*_ODD_ITEM):
            post.setdefault("entities", None)
            post.setdefault("user", user)
            if notes and (whole := _long_form(post, notes)):
                # Notes are stored as typed, and posts with their entities escaped.
                post["extended_tweet"] = {"full_text": html.escape(whole, quote=False)}
        yield post, size


def _long_form(post: dict[str, Any], notes: dict[int, list[str]]) -> str | None:
    """Notes name no post. They are matched by their time and by how their text starts."""
    second = int(datetime.strptime(post["created_at"], "%a %b %d %H:%M:%S %z %Y").timestamp())
    start = _wording(html.unescape(post["full_text"]))[:-1]
    near = (note for offset in (0, -1, 1, -2, 2) for note in notes.get(second + offset, ()))
    return next((note for note in near if start and _wording(note).startswith(start)), None)


def _wording(text: str) -> str:
    """Without the links and the mentions of a reply, which the two forms write differently."""
    return re.sub(r"https?://\S+|@\w+|\W", "", text)
