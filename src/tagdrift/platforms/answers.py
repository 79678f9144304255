"""What a look-up says of an id, and the ways in which a platform stops look-ups."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol, TypeGuard

from tagdrift.errors import SourceError, TransientError

PLATFORMS = {"x": "X", "bluesky": "Bluesky", "mastodon": "Mastodon"}
MISSING = "missing"  # left out of a reply that was sound

Token = Callable[[], str | None]  # X's is fetched only when it is needed


def platform_of(group: str) -> str:
    """Ids are kept in groups: X's by their week, and any that tell none by their platform."""
    return group if group in PLATFORMS else "x"


class Outcome(StrEnum):
    FOUND = "found"
    GONE = "gone"  # only where the platform says so: silence is never a deletion
    UNAVAILABLE = "unavailable"
    NOT_TRIED = "not_tried"


@dataclass(frozen=True)
class LookupAnswer:
    listed_id: str
    outcome: Outcome
    reason: str | None = None
    post: dict[str, Any] | None = None  # as the platform sent it


def found_or_missing(listed_id: str, post: dict[str, Any] | None) -> LookupAnswer:
    if post is None:
        return LookupAnswer(listed_id, Outcome.UNAVAILABLE, MISSING)
    return LookupAnswer(listed_id, Outcome.FOUND, post=post)


def unanswered(listed_id: str, reason: str = "error") -> LookupAnswer:
    return LookupAnswer(listed_id, Outcome.UNAVAILABLE, reason)


def answers_for(
    keys: Mapping[str, str], posts: Mapping[str, dict[str, Any] | None]
) -> list[LookupAnswer]:
    """`keys` says what each listed id was asked for as, and `posts` what came back for that."""
    return [
        found_or_missing(listed_id, posts[key]) if key in posts else unanswered(listed_id)
        for listed_id, key in keys.items()
    ]


def objects_in(value: object) -> list[dict[str, Any]]:
    """The objects of what should be a JSON array of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def is_list_of(value: object, key: str) -> TypeGuard[list[dict[str, Any]]]:
    """Whether it is an array of objects with `key`. No other reply shows a post to be missing."""
    return isinstance(value, list) and all(isinstance(item, dict) and key in item for item in value)


class Client(Protocol):
    batch_size: int

    def look_up(self, ids: list[str]) -> list[LookupAnswer]:
        """Answers for the first of `ids` or for all, and for other versions of their posts."""

    def close(self) -> None: ...


class PlatformError(SourceError):
    """Look-ups cannot go on. Those that were made are kept."""


class PlatformDown(PlatformError, TransientError):
    """A platform kept failing, and may answer in a few minutes."""
