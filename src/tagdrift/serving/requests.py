"""What is asked about one text, by whichever interface, and what comes back."""

from dataclasses import dataclass
from datetime import datetime

from tagdrift.posts.rules import HashtagRule
from tagdrift.serving.suggestions import Suggestion


@dataclass(frozen=True, slots=True)
class SuggestionRequest:
    text: str
    author: str | None = None
    at: datetime | None = None  # when it will appear
    top: int = 5
    min_score: float | None = None  # None leaves out what is not worth showing, and 0 nothing
    explain: bool = False
    prefix: str | None = None  # the letters after the # of a hashtag that is being typed
    exclude: tuple[str, ...] = ()  # hashtags or patterns, as in the block list
    favour: tuple[str, ...] = ()  # hashtags, which no post need have used


@dataclass(frozen=True, slots=True)
class Answers:
    suggestions: list[list[Suggestion]]  # for each request
    ranker: str
    newest_post: datetime | None
    hashtag_rule: HashtagRule = "x"
