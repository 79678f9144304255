"""From a call's arguments to a request for each text, by the same rules in every interface."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from numbers import Integral, Real
from typing import Any, TypeGuard, TypeVar

import numpy as np
import polars as pl

from tagdrift.errors import UsageError
from tagdrift.posts.hashtags import visible
from tagdrift.posts.notations import hashtags_by
from tagdrift.posts.rules import HashtagRule, with_sign
from tagdrift.serving.moments import moment_of
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.sources.cells import well_formed

MAX_TOP = 1_000
MAX_CHARACTERS = 100_000
MAX_HASHTAG_CHARACTERS = 200
MAX_EXCLUDED = 1_000
MAX_FAVOURED = 100

Value = TypeVar("Value")


def requests_of(
    texts: object,
    *,
    top: int,
    authors: object,
    at: object,
    prefixes: object,
    exclude: object,
    favour: object,
    min_score: float | None,
    explain: bool,
) -> list[SuggestionRequest]:
    """`authors`, `at` and `prefixes` are each one value for all texts, or one for each."""
    if not isinstance(top, Integral) or not 1 <= top <= MAX_TOP:
        raise UsageError(f"`top` is {top}.", f"Ask for 1 to {MAX_TOP:,} hashtags.")
    if min_score is not None and not (isinstance(min_score, Real) and 0 <= min_score <= 1):
        raise UsageError(f"The least score is {min_score}.", "Scores run from 0 to 1.")
    written = _texts(texts)
    excluded = _hashtags("exclude", exclude, MAX_EXCLUDED)
    favoured = _hashtags("favour", favour, MAX_FAVOURED)
    own = zip(
        written,
        _for_each_text("authors", authors, len(written), _author),
        _for_each_text("at", at, len(written), _moment if _is_a_list(at) else moment_of),
        _for_each_text("prefixes", prefixes, len(written), _prefix),
        strict=True,
    )
    return [
        SuggestionRequest(
            text,
            author=author,
            at=moment,
            prefix=prefix,
            top=int(top),
            exclude=excluded,
            favour=favoured,
            min_score=min_score,
            explain=explain,
        )
        for text, author, moment, prefix in own
    ]


def check_favoured(requests: Sequence[SuggestionRequest], rule: HashtagRule) -> None:
    """Of one call's requests, which share them. A label may be any text."""
    if rule == "labels" or not (requests and requests[0].favour):
        return
    names = [
        visible(name).rstrip("#") if rule == "weibo" else visible(name)
        for name in requests[0].favour
    ]
    written = pl.DataFrame({"text": [with_sign(name, rule) for name in names]})
    found = written.select(hashtags_by(rule, pl.col("text"))).to_series().to_list()
    for number, (name, hashtags) in enumerate(zip(names, found, strict=True), 1):
        if hashtags != [name]:
            cause = f"Entry {number} of `favour` is no hashtag."
            raise UsageError(
                cause, "Write it as in a post, with no space, punctuation or wildcard."
            )


def is_missing(value: object) -> bool:
    """None, NaN, or the NA and NaT of pandas."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _is_a_list(value: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _texts(given: object) -> list[str]:
    if not _is_a_list(given):
        cause = "`suggest` takes a list of texts, a Series or a DataFrame."
        raise UsageError(cause, 'Write suggest(["a text"]).')
    texts = ["" if is_missing(text) else text for text in given]
    for place, text in enumerate(texts):
        if not isinstance(text, str):
            cause = f"Item {place} of the list of texts is of type {type(text).__name__}."
            raise UsageError(cause, 'Give strings; a pandas Series has `astype("string")`.')
    if any(len(text) > MAX_CHARACTERS for text in texts):
        raise UsageError(f"A text is over {MAX_CHARACTERS:,} characters.", "Give one post each.")
    return texts


def _for_each_text(
    name: str, given: object, texts: int, read: Callable[[Any], Value | None]
) -> list[Value | None]:
    if not _is_a_list(given):
        return [None if is_missing(given) else read(given)] * texts
    values = [None if is_missing(value) else read(value) for value in given]
    if len(values) != texts:
        what = "times in `at`" if name == "at" else f"`{name}`"
        cause = f"There are not as many {what} as texts."
        raise UsageError(cause, "Give one for each text, with None or null where it has none.")
    return values


def _moment(given: Any) -> datetime | None:
    """One of many, where an empty cell stands for none."""
    if isinstance(given, np.datetime64):
        given = given.astype("datetime64[us]").item()
    return None if given is None or given == "" else moment_of(given)


def _author(given: object) -> str | None:
    if isinstance(given, str):
        return given.strip() or None
    if isinstance(given, float) and given.is_integer() and abs(given) < 2**53:
        return str(int(given))  # pandas holds ids as floats where some are missing
    if isinstance(given, Integral):
        return str(given)
    raise UsageError("An author is not a handle or a whole id.", "Give authors as strings.")


def _prefix(given: object) -> str:
    return _name("prefixes", given)


def _hashtags(name: str, given: object, most: int) -> tuple[str, ...]:
    listed = given if _is_a_list(given) else [given]
    hashtags = tuple(dict.fromkeys(_name(name, one) for one in listed if not is_missing(one)))
    if len(hashtags) > most:
        raise UsageError(f"`{name}` has {len(hashtags):,} hashtags.", f"Give at most {most:,}.")
    if "" in hashtags:
        raise UsageError(f"`{name}` has an empty hashtag.", "In a shell, put #hashtags in quotes.")
    return hashtags


def _name(argument: str, given: object) -> str:
    if not isinstance(given, str):
        raise UsageError(f"`{argument}` holds something that is no text.", "Give strings.")
    if len(given) > MAX_HASHTAG_CHARACTERS:
        cause = f"`{argument}` has a hashtag of over {MAX_HASHTAG_CHARACTERS} characters."
        raise UsageError(cause, "Give each by itself.")
    return well_formed(given).strip().lstrip("#＃")
