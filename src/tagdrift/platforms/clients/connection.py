"""HTTP for every platform: rate limits are waited out, and transient errors retried, within bounds.

URLs hold post ids and headers hold tokens, so nothing of httpx's own gets out of this module:
neither its exceptions nor its log lines.
"""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx

from tagdrift.platforms.answers import PlatformDown, PlatformError
from tagdrift.platforms.options import PlatformOptions
from tagdrift.sources.documents import BROKEN, decode

log = logging.getLogger(__name__)
Result = TypeVar("Result")
Query = Mapping[str, str | Sequence[str]]

MAX_REPLY_BYTES = 16 << 20
MAX_PAUSE_SECONDS = 60
_TIMEOUT_SECONDS = 30
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_LIMIT_HEADERS = ("x-rate-limit-", "x-ratelimit-", "ratelimit-")  # X, Mastodon, Bluesky

_is_asking = ContextVar("is_asking", default=False)
for _name in ("httpx", "httpcore.http11"):
    logging.getLogger(_name).addFilter(lambda _record: not _is_asking.get())


class RetryableError(Exception):
    """A request that is worth sending again."""

    def __init__(self, what: str, *, may_be_served: bool = False) -> None:
        super().__init__(what)
        self.may_be_served = may_be_served


@dataclass(frozen=True)
class Reply:
    status: int
    body: Any  # decoded JSON, or the bytes of a file

    def field(self, name: str) -> Any:
        return self.body.get(name) if isinstance(self.body, dict) else None

    def raise_if_transient(self) -> None:
        if self.status in (408, 429) or self.status >= 500:
            raise RetryableError(f"HTTP {self.status}")
        if self.status == 200 and self.body is BROKEN:
            raise RetryableError("a reply that is not JSON", may_be_served=True)


class Connection:
    """To one host. Redirects are never followed, so no request leaves for another."""

    def __init__(
        self,
        name: str,
        url: object,
        options: PlatformOptions,
        before_request: Callable[[], None] | None = None,
        headers: Mapping[str, str] | None = None,
        address: str | None = None,
    ) -> None:
        """With an `address`, that is where it connects, whatever the host resolves to by then."""
        self._name, self._options, self._before_request = name, options, before_request
        self._resume_at = 0.0
        base, headers = httpx.URL(str(url)), {"User-Agent": "tagdrift", **(headers or {})}
        self._sni = {"sni_hostname": base.raw_host.decode()}
        self._client = httpx.Client(
            base_url=base.copy_with(host=address) if address else base,
            headers=headers | {"Host": base.netloc.decode()},
            timeout=_TIMEOUT_SECONDS,
            transport=httpx.HTTPTransport() if address else None,  # this one uses no proxy
        )

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, query: Query) -> Reply:
        return self.send("GET", path, params=query)

    def send(
        self,
        method: str,
        path: str,
        check: Callable[[Reply], None] = Reply.raise_if_transient,
        **request: Any,
    ) -> Reply:
        """A reply that asking again would not change. `check` raises for any other."""

        def checked_reply() -> Reply:
            check(reply := self.send_once(method, path, **request))
            return reply

        return self.retry(checked_reply)

    def retry(self, attempt: Callable[[], Result]) -> Result:
        """Repeats `attempt` while it raises `RetryableError`."""
        for failures in range(self._options.attempts):
            self._wait(pause_after(failures, self._options))
            try:
                return attempt()
            except RetryableError as failure:
                last = str(failure)
                log.info("A request to %s failed with %s.", self._name, last)
        raise PlatformDown(
            f"{self._name} failed {self._options.attempts} times in a row, last with {last}.",
            "What was looked up is kept. Run again later.",
        )

    def send_once(self, method: str, path: str, file_bytes: int = 0, **request: Any) -> Reply:
        """With `file_bytes`, the reply is a file of at most that size and not JSON."""
        if self._before_request:
            self._before_request()
        asking = _is_asking.set(True)
        try:
            with self._client.stream(method, path, extensions=self._sni, **request) as response:
                self._resume_at = time.monotonic() + _seconds_to_wait(response)
                body = _bytes_of(response, file_bytes or MAX_REPLY_BYTES)
                return Reply(response.status_code, body if file_bytes else _decoded(body))
        except httpx.HTTPError as error:
            may_be_served = not isinstance(error, _UNSENT)
            failure = RetryableError(type(error).__name__, may_be_served=may_be_served)
        finally:
            _is_asking.reset(asking)
        raise failure  # out here, so that it has no context

    def _wait(self, pause: float) -> None:
        limited = self._resume_at - time.monotonic()
        if limited > self._options.max_wait_seconds:
            raise PlatformError(
                f"{self._name}'s rate limit lasts another {limited / 60:,.0f} minutes.",
                "What was looked up is kept. Run again then, or raise "
                "`platforms.max_wait_seconds`.",
            )
        if limited > 5:
            log.info("Waiting %.0f seconds for %s's rate limit.", limited, self._name)
        if (seconds := max(pause, limited)) > 0:
            time.sleep(seconds)


def pause_after(failures: int, options: PlatformOptions) -> float:
    doubled = options.pause_seconds * 2.0 ** min(failures - 1, 30)
    return min(doubled, MAX_PAUSE_SECONDS) if failures else 0


def _bytes_of(response: httpx.Response, most: int) -> bytearray:
    seconds = 2 * _TIMEOUT_SECONDS * max(1, most / MAX_REPLY_BYTES)
    body, deadline = bytearray(), time.monotonic() + seconds
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > most or time.monotonic() > deadline:
            raise RetryableError("an endless reply", may_be_served=True)
    return body


def _decoded(body: bytearray) -> Any:
    try:
        return decode(body.decode(errors="replace"))
    except RecursionError:
        return BROKEN


def _seconds_to_wait(response: httpx.Response) -> float:
    """Until the next request, by the server's own clock where it tells it."""
    headers = response.headers
    now = _moment(headers.get("date")) or time.time()
    waits = [
        reset - now
        for prefix in _LIMIT_HEADERS
        if response.status_code == 429 or headers.get(f"{prefix}remaining") == "0"
        if (reset := _moment(headers.get(f"{prefix}reset"), now))
    ]
    if response.is_error and (after := _moment(headers.get("retry-after"), now)):
        waits.append(after - now)
    return max(waits, default=0)


def _moment(text: str | None, now: float = 0) -> float | None:
    """Unix seconds from the same, from seconds to go, or from an ISO or HTTP date."""
    if text and text.isdecimal() and len(text) <= 10:
        return int(text) if len(text) == 10 else now + int(text)
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            return parse(text or "").timestamp()
    return None
