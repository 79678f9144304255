"""What is asked about one text, by whichever interface, and what comes back."""

from dataclasses import dataclass
from datetime import datetime

from tagdrift.serving.suggestions import Suggestion


@dataclass(frozen=True, slots=True)
class SuggestionRequest:
    text: str
    author: str | None = None
    at: datetime | None = None  # when it will appear
    top: int = 5
    min_score: float = 0
    explain: bool = False


@dataclass(frozen=True, slots=True)
class Answers:
    suggestions: list[list[Suggestion]]  # for each request
    ranker: str
    newest_post: datetime | None
