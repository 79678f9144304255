"""What `suggest` returns."""

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Suggestion:
    hashtag: str  # in its most common spelling, without the sign
    score: float
    # How many used it in the last seven days, and why it is offered. It quotes no one's post.
    authors: int = field(default=0, kw_only=True, compare=False)
    reason: str = field(default="", kw_only=True, compare=False)


@dataclass(frozen=True, slots=True)
class NearPost:
    id: str
    created_at: datetime
    author: str | None
    text: str  # without its hashtags and links
    similarity: float


@dataclass(frozen=True, slots=True)
class Explained(Suggestion):
    evidence: dict[str, float]  # the largest first
    posts: list[NearPost] | None  # the nearest that have the hashtag; None where they are withheld
