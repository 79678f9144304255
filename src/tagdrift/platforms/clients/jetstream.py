"""Following either version of Bluesky's Jetstream from a place in it, across reconnections."""

import logging
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import httpx
from msgspec import convert
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import connect
from websockets.typing import Subprotocol

from tagdrift.platforms.answers import PlatformError
from tagdrift.platforms.clients.connection import pause_after
from tagdrift.platforms.options import PlatformOptions
from tagdrift.sources.documents import decode
from tagdrift.sources.layouts.bluesky import POSTS, AccountEvent, Commit

log = logging.getLogger(__name__)

MAX_FRAME_BYTES = 8 << 20
SILENCE_SECONDS = 60.0  # the network is never that quiet, so the connection is dead
_TICK_SECONDS = 0.5
_TOO_OLD = b"CursorTooOld"
_FIRST_TIME = 10**15  # a smaller cursor is a number
_EPOCH = datetime.fromtimestamp(0, UTC)
_LONGEST_LULL = timedelta(minutes=1)

# At the debug level, websockets logs every frame.
_NO_LOG = logging.Logger("websockets")
_NO_LOG.disabled = True


class Place(NamedTuple):
    """Of an event. Every server knows its time, but only the one that sent it knows its number."""

    cursor: int  # its number, or the time in microseconds
    seen_at: datetime

    @classmethod
    def at(cls, moment: datetime) -> "Place":
        return cls((moment - _EPOCH) // timedelta(microseconds=1), moment)


@dataclass(frozen=True)
class Event:
    size: int
    cursor: int | None = None  # None for a frame that could not be read
    seen_at: datetime | None = None
    did: str | None = None
    post: dict[str, Any] | None = None  # the event as it was sent, if it brings a post
    languages: tuple[str, ...] = ()
    deleted_id: str | None = None
    account_status: str | None = None  # active, deleted, deactivated, takendown and so on

    @property
    def place(self) -> Place | None:
        return Place(self.cursor, self.seen_at) if self.cursor and self.seen_at else None


class _FrameCommit(Commit, kw_only=True):
    record: Any = None  # an odd one must not cost the frame its cursor


class _Envelope(_FrameCommit, kw_only=True):
    """Version 1 nests the commit, and only its newer servers number it. Version 2 is flat."""

    did: str
    time_us: int | None = None  # the same for all operations of a commit, on the newer servers
    cursor: int | None = None
    commit: _FrameCommit | None = None
    seq: int | None = None
    time: datetime | None = None
    account: AccountEvent | None = None


class _UnknownNumber(Exception):
    """The server has let go of that event, or is not the one that numbered it."""


def follow(options: PlatformOptions, last: Place | None) -> Generator[Event | None, None, None]:
    """The events after `last`, for ever, and a None now and then while there are none."""
    failures = 0
    while True:
        try:
            for event in _after(str(options.collect.url), last):
                if event and event.place:
                    last, failures = event.place, 0
                yield event
            cause = "silence"
        except (OSError, WebSocketException) as error:
            cause = type(error).__name__
        failures += 1
        pause = pause_after(failures, options)
        log.warning("Lost Jetstream (%s). Connecting again in %.0f s.", cause, pause)
        yield None
        time.sleep(pause)


def _after(url: str, last: Place | None) -> Iterator[Event | None]:
    if not last:
        yield from _listen(url, None)
        return
    try:
        yield from _replay(url, last, last.cursor)
    except _UnknownNumber:
        yield from _replay(url, last, Place.at(last.seen_at).cursor)


def _replay(url: str, last: Place, cursor: int) -> Iterator[Event | None]:
    """A replay includes its cursor, so its first event tells whether any were missed."""
    in_time = Place.at(last.seen_at)
    with closing(_listen(url, cursor)) as events:
        for event in events:
            if not (event and (first := event.place)):
                yield None
            elif cursor != in_time.cursor and first != last:
                raise _UnknownNumber
            elif first.seen_at >= last.seen_at:
                break
        else:
            return
        if first.seen_at - last.seen_at > _LONGEST_LULL:
            log.warning(
                "Jetstream no longer holds the events from %s to %s UTC. Those posts and "
                "deletions are missed; re-checks find the deletions.",
                f"{last.seen_at:%F %R}",
                f"{first.seen_at:%F %R}",
            )
        # Of the operations that share a time only the first is sure to have been heard. To hear
        # another twice does no harm.
        if last not in (first, Place.at(first.seen_at)):
            yield event
        yield from events


def _listen(url: str, cursor: int | None) -> Generator[Event | None, None, None]:
    is_version_2 = "/xrpc/" in url
    query = {"collections" if is_version_2 else "wantedCollections": POSTS}
    query |= {"cursor": str(cursor)} if cursor else {}
    try:
        with connect(
            str(httpx.URL(url).copy_merge_params(query)),
            subprotocols=[Subprotocol("xrpc.v1.json")] if is_version_2 else None,
            max_size=MAX_FRAME_BYTES,
            close_timeout=1,
            logger=_NO_LOG,
        ) as stream:
            heard_at = time.monotonic()
            while True:
                try:
                    event = parse_frame(stream.recv(_TICK_SECONDS))
                except TimeoutError:
                    if time.monotonic() - heard_at > SILENCE_SECONDS:
                        return
                    yield None
                    continue
                yield event
                heard_at = time.monotonic()
    except InvalidStatus as refusal:
        status = refusal.response.status_code
        if cursor and cursor < _FIRST_TIME and _TOO_OLD in (refusal.response.body or b""):
            raise _UnknownNumber from None
        if status < 500 and status not in (408, 429):
            raise PlatformError(
                f"Jetstream refused the connection with HTTP {status}.",
                "Check `url` under [platforms.collect] in tagdrift.toml.",
            ) from None
        raise


def parse_frame(frame: str | bytes) -> Event | None:
    """None for the server's remarks on the stream itself."""
    try:
        sent = decode(frame)
        if isinstance(sent, dict):
            sent = sent.get("payload", sent)
        if isinstance(sent, dict) and str(sent.get("$type")).endswith(("#info", "error")):
            return None
        envelope = convert(sent, _Envelope, strict=False)
        seen_at = envelope.time or _EPOCH + timedelta(microseconds=envelope.time_us or 0)
        seen_at = seen_at.astimezone(UTC)
    except (ValueError, OverflowError, RecursionError):
        return Event(len(frame))
    commit, account, did = envelope.commit or envelope, envelope.account, envelope.did
    is_post = commit.collection == POSTS and isinstance(commit.record, dict)
    is_deletion = commit.collection == POSTS and commit.operation == "delete"
    languages = commit.record.get("langs") if is_post else None
    return Event(
        size=len(frame),
        cursor=envelope.cursor or envelope.seq or envelope.time_us,
        seen_at=seen_at,
        did=did,
        post=sent if is_post else None,
        languages=tuple(map(str, languages)) if isinstance(languages, list) else (),
        deleted_id=f"at://{did}/{POSTS}/{commit.rkey}" if is_deletion else None,
        account_status=account.state if account else None,
    )
