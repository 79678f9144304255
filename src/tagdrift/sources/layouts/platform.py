"""What a platform's module defines. `registry` lists them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tagdrift.posts.rules import HashtagRule


@dataclass(frozen=True)
class Layout:
    """One kind of JSON object, and what gives it away."""

    struct: Any  # a `msgspec.Struct` with a method `raw_post`
    names: str  # of the keys that it always has
    inner: tuple[str | int, ...] = ()  # the way to one more, further in
    may_be_a_row: bool = False  # one that went through a data frame has the names, not the types

    @cached_property
    def keys(self) -> set[str]:
        return set(self.names.split())


@dataclass(frozen=True)
class Platform:
    rule: HashtagRule
    layouts: tuple[Layout, ...]
    post: str  # a pattern that only its posts' links and ids have
    column: str = "(?!)"  # a pattern for the names that only its tables have, in snake case


def at(value: Any, *path: str | int) -> Any:
    """What lies down that path of keys and places, or None."""
    for step in path:
        try:
            value = None if isinstance(value, str) else value[step]
        except (LookupError, TypeError):
            return None
    return value


def text_of(value: object) -> str | None:
    return None if value is None else str(value).strip()
