"""X's post look-up, which is paid for by the post."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from tagdrift.platforms.answers import (
    LookupAnswer,
    Outcome,
    PlatformError,
    found_or_missing,
    objects_in,
)
from tagdrift.platforms.budget import Budget
from tagdrift.platforms.clients.connection import Connection, Reply, RetryableError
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


class XClient:
    batch_size = 100

    def __init__(self, options: PlatformOptions, token: str | None, budget: Budget) -> None:
        self._options, self._budget = options, budget
        self._fields = {f"{options.x.vocabulary}.fields": _FIELDS[options.x.vocabulary]}
        self._connection = connect(options, token)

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
            raise_if_stopped(reply, self._options, "look posts up")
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


def connect(options: PlatformOptions, token: str | None) -> Connection:
    token = (token or "").strip().removeprefix("Bearer ")
    if not re.fullmatch(r"[!-~]+", token):
        cause = "X's token has characters that no token has." if token else "X needs a token."
        raise PlatformError(cause, _token_remedy(options))
    return Connection("X", options.x.url, options, headers={"Authorization": f"Bearer {token}"})


def raise_if_stopped(reply: Reply, options: PlatformOptions, doing: str) -> None:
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
