"""X's batch compliance jobs: a file of ids goes up, and a file of those to drop comes back."""

import re
import time
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx
import msgspec

from tagdrift.platforms.answers import PlatformError
from tagdrift.platforms.clients.connection import Connection, pause_after
from tagdrift.platforms.clients.x import connect, raise_if_stopped
from tagdrift.platforms.options import PlatformOptions

_JOBS = "2/compliance/jobs"
_BYTES_A_RESULT = 500
_LATER = "Nothing of X's was changed. Run again later."


class _ComplianceJob(msgspec.Struct):
    id: str
    upload_url: str
    download_url: str


class _ResultLine(msgspec.Struct):
    id: str | int
    action: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class JobResult:
    reasons: dict[str, str | None]  # of the ids that X named; None where it gave no reason
    is_whole: bool  # whether every line was read, so that the other ids are known to be fine


def run_job(
    options: PlatformOptions, token: str | None, ids: Collection[str], wait_seconds: float
) -> JobResult:
    with closing(connect(options, token)) as api:
        created = _ask(api, options, "POST", _JOBS, json={"type": "tweets", "name": "tagdrift"})
        job = _job_in(created)
        listing = "".join(f"{post_id}\n" for post_id in ids).encode()
        text = {"Content-Type": "text/plain"}
        _transfer(options, "PUT", job.upload_url, 0, content=listing, headers=text)
        done = _wait_for(api, options, job, wait_seconds)
    url = str(done.get("download_url") or job.download_url)
    return _result_of(_transfer(options, "GET", url, len(ids)))


def _ask(
    api: Connection, options: PlatformOptions, method: str, path: str, **request: Any
) -> dict[str, Any]:
    check = partial(raise_if_stopped, options=options, doing="run compliance jobs")
    reply = api.send(method, path, check, **request)
    if reply.status >= 300 or not isinstance(data := reply.field("data"), dict):
        raise PlatformError(
            f"X answered with no compliance job (HTTP {reply.status}). Another may be running.",
            _LATER,
        )
    return data


def _job_in(data: dict[str, Any]) -> _ComplianceJob:
    try:
        job = msgspec.convert(data, _ComplianceJob)
    except ValueError:
        job = None
    if not (job and re.fullmatch(r"[0-9]{1,19}", job.id)):
        raise PlatformError("X's compliance job lacks its id or its addresses.", _LATER)
    return job


def _wait_for(
    api: Connection, options: PlatformOptions, job: _ComplianceJob, seconds: float
) -> dict[str, Any]:
    deadline, polls = time.monotonic() + seconds, 0
    while (data := _ask(api, options, "GET", f"{_JOBS}/{job.id}")).get("status") != "complete":
        if data.get("status") in ("failed", "expired"):
            raise PlatformError(f"X's compliance job has {data['status']}.", _LATER)
        if time.monotonic() > deadline:
            raise PlatformError(
                f"X's compliance job is not done after {seconds / 60:,.0f} minutes.",
                "Run again later, or raise `x_wait_minutes` under [compliance].",
            )
        time.sleep(pause_after(polls := polls + 1, options))
    return data


def _transfer(
    options: PlatformOptions, method: str, address: str, results: int, **request: Any
) -> bytearray:
    """On a connection of its own, which has no token: the address is signed, and another host's."""
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if not url.host or url.scheme not in ("https", options.x.url.scheme):
        raise PlatformError("X named an address for its job's files that is not https.", _LATER)
    origin = f"{url.scheme}://{url.netloc.decode()}"
    most = (1 << 20) + results * _BYTES_A_RESULT
    with closing(Connection("X's file store", origin, options)) as store:
        reply = store.send(method, address, file_bytes=most, **request)
    if reply.status not in ((200,) if method == "GET" else (200, 201, 204)):
        raise PlatformError(f"X's file store answered {method} with HTTP {reply.status}.", _LATER)
    return bytearray(reply.body)


def _result_of(lines: bytearray) -> JobResult:
    decoder, reasons, is_whole = msgspec.json.Decoder(_ResultLine), {}, True
    for line in filter(bytearray.strip, lines.splitlines()):
        try:
            result = decoder.decode(line)
        except (ValueError, RecursionError):
            is_whole = False
            continue
        is_known = result.action in (None, "delete") or result.reason == "scrub_geo"
        reasons[str(result.id)] = (result.reason or None) if is_known else "unknown"
    return JobResult(reasons, is_whole)
