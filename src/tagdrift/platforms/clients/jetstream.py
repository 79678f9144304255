"""Following either version of Bluesky's Jetstream from a cursor, across reconnections."""

import logging
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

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

REPLAY = timedelta(hours=36)
MAX_FRAME_BYTES = 8 << 20
SILENCE_SECONDS = 60.0  # the network is never that quiet, so the connection is dead
_TICK_SECONDS = 0.5
_TOO_OLD = "CursorTooOld"
_EPOCH = datetime.fromtimestamp(0, UTC)

# At the debug level, websockets logs every frame.
_NO_LOG = logging.Logger("websockets")
_NO_LOG.disabled = True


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


class _FrameCommit(Commit, kw_only=True):
    record: Any = None  # an odd one must not cost the frame its cursor


class _Envelope(_FrameCommit, kw_only=True):
    """Version 1 nests the commit and counts microseconds. Version 2 is flat and numbered."""

    did: str
    time_us: int | None = None
    commit: _FrameCommit | None = None
    seq: int | None = None
    time: datetime | None = None
    account: AccountEvent | None = None


class _CursorTooOld(Exception):
    pass


def is_numbered(url: object) -> bool:
    """Whether the cursor is one server's own sequence number, rather than a time."""
    return "/xrpc/" in str(url)


def follow(options: PlatformOptions, cursor: int | None) -> Generator[Event | None, None, None]:
    """The events after `cursor`, for ever, and a None now and then while there are none."""
    failures = 0
    while True:
        try:
            for event in _listen(str(options.collect.url), cursor):
                if event and event.cursor:
                    cursor, failures = event.cursor, 0
                yield event
            cause = "silence"
        except _CursorTooOld:
            cursor, cause = None, "it no longer holds the events since the last one saved"
        except (OSError, WebSocketException) as error:
            cause = type(error).__name__
        failures += 1
        pause = pause_after(failures, options)
        log.warning("Lost Jetstream (%s). Connecting again in %.0f s.", cause, pause)
        yield None
        time.sleep(pause)


def _listen(url: str, cursor: int | None) -> Iterator[Event | None]:
    query = {"collections" if is_numbered(url) else "wantedCollections": POSTS}
    query |= {"cursor": str(cursor)} if cursor else {}
    try:
        with connect(
            str(httpx.URL(url).copy_merge_params(query)),
            subprotocols=[Subprotocol("xrpc.v1.json")] if is_numbered(url) else None,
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
                if not (cursor and event.cursor and event.cursor <= cursor):  # it is inclusive
                    yield event
                heard_at = time.monotonic()
    except InvalidStatus as refusal:
        status = refusal.response.status_code
        if cursor and _TOO_OLD.encode() in (refusal.response.body or b""):
            raise _CursorTooOld from None
        if status < 500 and status not in (408, 429):
            raise PlatformError(
                f"Jetstream refused the connection with HTTP {status}.",
                "Check `url` under [platforms.collect] in tagdrift.toml.",
            ) from None
        raise


def parse_frame(frame: str | bytes) -> Event:
    try:
        sent = decode(frame)
        if isinstance(sent, dict) and sent.get("error") == _TOO_OLD:
            raise _CursorTooOld
        sent = sent.get("payload", sent) if isinstance(sent, dict) else sent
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
        cursor=envelope.time_us or envelope.seq,
        seen_at=seen_at,
        did=did,
        post=sent if is_post else None,
        languages=tuple(map(str, languages)) if isinstance(languages, list) else (),
        deleted_id=f"at://{did}/{POSTS}/{commit.rkey}" if is_deletion else None,
        account_status=account.state if account else None,
    )
