"""X's post look-up, which is paid for by the post, and its batch compliance jobs.

In a job, a file of ids goes up, and a file of those to drop comes back.
"""

import re
import time
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import httpx
import msgspec

from tagdrift.platforms.answers import (
    LookupAnswer,
    Outcome,
    PlatformError,
    found_or_missing,
    objects_in,
)
from tagdrift.platforms.budget import Budget
from tagdrift.platforms.clients.connection import Connection, Reply, RetryableError, pause_after
from tagdrift.platforms.options import TOKEN_VARIABLE, PlatformOptions

# No expansions: what they bring may be billed too, which no ceiling could foresee.
_FIELDS = {
    "tweet": "created_at,author_id,entities,note_tweet,referenced_tweets,"
    "edit_history_tweet_ids,withheld",
    "post": "created_at,entities,note_post,withheld",
}
_PROBLEMS = {
    "resource-not-found": (Outcome.GONE, "not_found"),
    "not-authorized-for-resource": (Outcome.UNAVAILABLE, "protected_or_suspended"),
}
_KEPT = "What was looked up is kept."
_JOBS = "2/compliance/jobs"
_BYTES_A_RESULT = 500
_LATER = "Nothing of X's was changed. Run again later."


class XClient:
    batch_size = 100

    def __init__(self, options: PlatformOptions, token: str | None, budget: Budget) -> None:
        self._options, self._budget = options, budget
        self._fields = {f"{options.x.vocabulary}.fields": _FIELDS[options.x.vocabulary]}
        self._connection = _connect(options, token)

    def close(self) -> None:
        self._connection.close()

    def look_up(self, ids: list[str]) -> list[LookupAnswer]:
        return self._connection.retry(partial(self._ask, ids))

    def _ask(self, ids: list[str]) -> list[LookupAnswer]:
        # Paid for first: a request whose reply never arrives may have been billed all the same.
        ids = ids[: self._budget.reserve(len(ids))]
        query = {"ids": ",".join(ids), **self._fields}
        try:
            reply = self._connection.send_once("GET", "2/tweets", params=query)
        except RetryableError as failure:
            self._budget.release(0 if failure.may_be_served else len(ids))
            raise
        if reply.status != 200:
            self._budget.release(len(ids))
            _raise_if_stopped(reply, self._options, "look posts up")
            raise PlatformError(
                f"X answered a look-up with HTTP {reply.status}.",
                "Check `url` and `vocabulary` under [platforms.x] in tagdrift.toml.",
            )
        reply.raise_if_transient()
        posts = objects_in(reply.field("data"))
        self._budget.release(len(ids) - len(posts))
        answers = {post_id: found_or_missing(post_id, None) for post_id in ids}
        answers |= {error.listed_id: error for error in _failed(reply) if error.listed_id in ids}
        answers |= {answer.listed_id: answer for post in posts for answer in _versions(post)}
        answers |= {answer.listed_id: answer for post in posts for answer in _versions(post)[:1]}
        return list(answers.values())


def _connect(options: PlatformOptions, token: str | None) -> Connection:
    token = (token or "").strip().removeprefix("Bearer ")
    if not re.fullmatch(r"[!-~]+", token):
        cause = "X's token has characters that no token has." if token else "X needs a token."
        raise PlatformError(cause, _token_remedy(options))
    return Connection("X", options.x.url, options, headers={"Authorization": f"Bearer {token}"})


def _raise_if_stopped(reply: Reply, options: PlatformOptions, doing: str) -> None:
    """For what waiting would not fix. X's own words are left out, as they quote ids."""
    is_capped = _kind(reply.field("type")) == "usage-capped"
    if is_capped or reply.field("title") == "UsageCapExceeded":
        period = "daily" if reply.field("period") == "Daily" else "monthly"
        cause = f"X's {period} usage cap is reached."
        raise PlatformError(cause, f"{_KEPT} Run again when the cap is reset.")
    if reply.status == 402:
        cause = "X says that the account's credits are spent (HTTP 402)."
        raise PlatformError(cause, f"{_KEPT} Buy credits, and run again.")
    if reply.status == 401:
        raise PlatformError("X refused the token (HTTP 401).", _token_remedy(options))
    if reply.status == 403:
        cause = f"X does not let the token's app {doing} (HTTP 403)."
        raise PlatformError(cause, "Check the app's access in X's developer console.")
    reply.raise_if_transient()


def _token_remedy(options: PlatformOptions) -> str:
    return (
        f"Put the app's bearer token in {TOKEN_VARIABLE}, "
        f"or in the Prefect Secret block `{options.x.secret_block}`."
    )


def _kind(problem_type: object) -> str:
    return str(problem_type).rpartition("/")[2]  # the host before it has changed over the years


def _failed(reply: Reply) -> Iterator[LookupAnswer]:
    for error in objects_in(reply.field("errors")):
        if error.get("parameter") == "ids" and error.get("section") != "includes":
            verdict = _PROBLEMS.get(_kind(error.get("type")), (Outcome.UNAVAILABLE, "error"))
            yield LookupAnswer(str(error.get("resource_id") or error.get("value")), *verdict)


def _versions(post: dict[str, Any]) -> list[LookupAnswer]:
    """An answer for its own id, then for each that it had before or after an edit."""
    history = post.get("edit_history_tweet_ids") or post.get("edit_history_post_ids")
    history = history if isinstance(history, list) else []
    as_v2 = post | {"edit_history_tweet_ids": history}  # by which the readers know the layout
    return [found_or_missing(str(version), as_v2) for version in (post.get("id"), *history)]


class _ComplianceJob(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,19}\Z")]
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
    with closing(_connect(options, token)) as api:
        created = _ask_api(api, options, "POST", _JOBS, json={"type": "tweets", "name": "tagdrift"})
        job = _job_in(created)
        listing = "".join(f"{post_id}\n" for post_id in ids).encode()
        text = {"Content-Type": "text/plain"}
        _transfer(options, "PUT", job.upload_url, 0, content=listing, headers=text)
        done = _wait_for(api, options, job, wait_seconds)
    url = str(done.get("download_url") or job.download_url)
    return _result_of(_transfer(options, "GET", url, len(ids)))


def _ask_api(
    api: Connection, options: PlatformOptions, method: str, path: str, **request: Any
) -> dict[str, Any]:
    check = partial(_raise_if_stopped, options=options, doing="run compliance jobs")
    reply = api.send(method, path, check, **request)
    if reply.status >= 300 or not isinstance(data := reply.field("data"), dict):
        cause = f"X answered with no compliance job (HTTP {reply.status}). Another may be running."
        raise PlatformError(cause, _LATER)
    return data


def _job_in(data: dict[str, Any]) -> _ComplianceJob:
    try:
        return msgspec.convert(data, _ComplianceJob)
    except ValueError:
        raise PlatformError("X's compliance job lacks its id or its addresses.", _LATER) from None


def _wait_for(
    api: Connection, options: PlatformOptions, job: _ComplianceJob, seconds: float
) -> dict[str, Any]:
    deadline, polls = time.monotonic() + seconds, 0
    while (data := _ask_api(api, options, "GET", f"{_JOBS}/{job.id}")).get("status") != "complete":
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
