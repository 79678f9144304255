"""X's batch compliance jobs: a file of ids goes up, and a file of those to drop comes back.

X runs one job at a time for an app. So a job's name is noted before the job is asked for, and the
run after a kill or a timeout finds it again. The note holds no id and no signed address.
"""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import httpx
import msgspec

from tagdrift.platforms.answers import PlatformError, objects_in
from tagdrift.platforms.clients.connection import Connection, Reply, pause_after
from tagdrift.platforms.clients.x import connect, raise_if_stopped
from tagdrift.platforms.options import PlatformOptions
from tagdrift.storage.atomic import write_text

_JOBS = "2/compliance/jobs"
_LISTING = {"type": "tweets", "compliance_job.fields": "id,name,status,upload_url,download_url"}
_ACTIVE = ("created", "in_progress")
_BYTES_A_RESULT = 500
_LATER = "Nothing of X's was changed. Run again later."


class _ComplianceJob(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,19}\Z")]
    upload_url: str
    download_url: str
    status: str = "created"


class _JobNote(msgspec.Struct):
    name: str
    fingerprint: str
    asked: int


class _ResultLine(msgspec.Struct):
    id: str | int
    action: str | None = None
    reason: str | None = None
    error: Any = None


class _JobLost(PlatformError):
    """It will never yield a result."""


@dataclass(frozen=True)
class JobResult:
    reasons: dict[str, str | None]  # of the ids that X named; None where it gave no reason
    is_whole: bool  # whether the other ids are known to be fine
    asked: int


class ComplianceJobs:
    def __init__(
        self, options: PlatformOptions, token: str | None, note: Path, wait_seconds: float
    ) -> None:
        self._options, self._note, self._wait_seconds = options, note, wait_seconds
        self._api = connect(options, token)

    def close(self) -> None:
        self._api.close()

    def results(self, ids: Sequence[str], fingerprint: str) -> Iterator[JobResult]:
        """That of a job for `ids`, after that of an unfinished job with another fingerprint."""
        with suppress(_JobLost):
            if (note := self._read_note()) and (job := _named(note.name, self._list())):
                if note.fingerprint == fingerprint:
                    yield self._finish(job, ids, note.asked)
                    return
                self._write_note(note.name, "", note.asked)  # it may now be sent either list
                yield replace(self._finish(job, ids, note.asked), is_whole=False)
        self._write_note(name := f"tagdrift-{secrets.token_hex(8)}", fingerprint, len(ids))
        yield self._finish(self._create(name), ids, len(ids))

    def _write_note(self, name: str, fingerprint: str, asked: int) -> None:
        write_text(self._note, msgspec.json.encode(_JobNote(name, fingerprint, asked)).decode())

    def _read_note(self) -> _JobNote | None:
        try:
            return msgspec.json.decode(self._note.read_bytes(), type=_JobNote)
        except (FileNotFoundError, ValueError):
            return None

    def _create(self, name: str) -> _ComplianceJob:
        """Waits its turn behind a job that another workspace or program has asked for."""
        polls = self._polls("X is still busy with another compliance job of this app")
        while True:
            reply = self._ask("POST", _JOBS, json={"type": "tweets", "name": name})
            if reply.status < 300:
                return _job_in(reply)
            jobs = self._list()
            if job := _named(name, jobs):  # made by an attempt whose reply was lost
                return job
            if reply.status != 409 and not any(job.get("status") in _ACTIVE for job in jobs):
                raise _no_job(reply)
            next(polls)

    def _finish(self, job: _ComplianceJob, ids: Sequence[str], asked: int) -> JobResult:
        try:
            if job.status == "created":
                self._upload(job, ids)
            done = self._wait_for(job)
            lines = self._transfer("GET", done.download_url, max(asked, len(ids)))
        except _JobLost:
            self._note.unlink()
            raise
        self._note.unlink()
        return _result_of(lines, asked)

    def _upload(self, job: _ComplianceJob, ids: Sequence[str]) -> None:
        listing = "".join(f"{post_id}\n" for post_id in ids).encode()
        text = {"Content-Type": "text/plain"}
        try:
            self._transfer("PUT", job.upload_url, 0, content=listing, headers=text)
        except _JobLost:
            with suppress(PlatformError):  # else it holds up the next until it expires
                self._ask("DELETE", f"{_JOBS}/{job.id}")
            raise

    def _wait_for(self, job: _ComplianceJob) -> _ComplianceJob:
        polls = self._polls("X's compliance job is not done")
        while (job := _job_in(self._ask("GET", f"{_JOBS}/{job.id}"), job)).status != "complete":
            if job.status in ("failed", "expired"):
                raise _JobLost(f"X's compliance job has {job.status}.", _LATER)
            next(polls)
        return job

    def _polls(self, delay: str) -> Iterator[None]:
        """Each step is a longer pause, until the time is up."""
        deadline, polls = time.monotonic() + self._wait_seconds, 0
        while time.monotonic() <= deadline:
            time.sleep(pause_after(polls := polls + 1, self._options))
            yield
        raise PlatformError(
            f"{delay} after {self._wait_seconds / 60:,.0f} minutes.",
            "The next run goes on from here. To wait longer, raise `x_wait_minutes` under "
            "[compliance].",
        )

    def _list(self) -> list[dict[str, Any]]:
        return objects_in(self._ask("GET", _JOBS, params=_LISTING).field("data"))

    def _ask(self, method: str, path: str, **request: Any) -> Reply:
        def check(reply: Reply) -> None:
            raise_if_stopped(reply, self._options, "run compliance jobs")

        return self._api.send(method, path, check, **request)

    def _transfer(self, method: str, address: str, results: int, **request: Any) -> bytearray:
        """The address is signed. The API's own wants the token too, and no other host gets it."""
        api = httpx.URL(str(self._options.x.url))
        try:
            url = httpx.URL(address)
        except httpx.InvalidURL:
            url = httpx.URL()
        if not url.host or url.scheme not in ("https", api.scheme):
            raise _JobLost("X named an address for its job's files that is not https.", _LATER)
        origin = f"{url.scheme}://{url.netloc.decode()}"
        most = (1 << 20) + results * _BYTES_A_RESULT
        with closing(Connection("X's file store", origin, self._options)) as store:
            host = self._api if (url.scheme, url.netloc) == (api.scheme, api.netloc) else store
            reply = host.send(method, address, file_bytes=most, **request)
        if reply.status not in ((200,) if method == "GET" else (200, 201, 204)):
            raise _JobLost(f"X's file store answered {method} with HTTP {reply.status}.", _LATER)
        return bytearray(reply.body)


def _no_job(reply: Reply) -> PlatformError:
    return _JobLost(f"X answered with no compliance job (HTTP {reply.status}).", _LATER)


def _job_in(reply: Reply, before: _ComplianceJob | None = None) -> _ComplianceJob:
    if reply.status >= 300 or not isinstance(data := reply.field("data"), dict):
        raise _no_job(reply)
    return _job_of(data, **(msgspec.structs.asdict(before) if before else {}))


def _named(name: str, jobs: list[dict[str, Any]]) -> _ComplianceJob | None:
    ours = (job for job in jobs if job.get("name") == name)
    return next((_job_of(job, upload_url="", download_url="") for job in ours), None)


def _job_of(data: dict[str, Any], **defaults: str) -> _ComplianceJob:
    given = {name: value for name, value in data.items() if value}
    try:
        return msgspec.convert(defaults | given, _ComplianceJob)
    except ValueError:
        raise _JobLost("X's compliance job lacks its id or its addresses.", _LATER) from None


def _result_of(lines: bytearray, asked: int) -> JobResult:
    decoder, reasons, is_whole = msgspec.json.Decoder(_ResultLine), dict[str, str | None](), True
    for line in filter(bytearray.strip, lines.splitlines()):
        try:
            result = decoder.decode(line)
        except (ValueError, RecursionError):
            is_whole = False
            continue
        if result.error:
            is_whole = False
        elif "scrub_geo" in (result.action, result.reason):
            reasons[str(result.id)] = "scrub_geo"
        else:
            is_known = result.action in (None, "delete")
            reasons[str(result.id)] = (result.reason or None) if is_known else "unknown"
    return JobResult(reasons, is_whole, asked)
