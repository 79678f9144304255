"""An `Answerer` over a few posts in memory, with no fitted model."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from support.histories import history_of_rows, vectors_of

from tagdrift.methods.options import LearnedOptions
from tagdrift.serving.answering import Answerer
from tagdrift.serving.options import SuggestOptions
from tagdrift.serving.requests import SuggestionRequest

START = datetime(2021, 1, 4, tzinfo=UTC)
CROWD = [f"neighbour{number}" for number in range(12)]
_SUBJECTS = {
    "Baking": "fresh sourdough loaf from the oven",
    "Birds": "a heron stood by the pond",
    "Trains": "the late tram was crowded again",
}


def by_many(text, count, authors=CROWD):
    """Posts that differ in one word, as pairs of an author and a text."""
    return [(authors[n % len(authors)], f"{text} {n}{len(text)}x") for n in range(count)]


def everyday_posts():
    return [post for tag, text in _SUBJECTS.items() for post in by_many(f"#{tag} {text}", 12)]


def rows_of(posts):
    """A minute apart."""
    return [
        {"id": str(n), "created_at": minute(n).isoformat(), "author": author, "text": text}
        for n, (author, text) in enumerate(posts)
    ]


def minute(number):
    return START + timedelta(minutes=number)


class Asking:
    def __init__(self, posts, rule="x"):
        encoder = SimpleNamespace(encode=vectors_of)
        history = history_of_rows(rows_of(posts))
        self.answerer = Answerer(history, LearnedOptions(), None, encoder, rule)

    def suggestions(self, text, settings=None, **request):
        options = SuggestOptions(**settings or {})
        return self.answerer.answer([SuggestionRequest(text, **request)], options)[0]

    def __call__(self, text, **request):
        return [found.hashtag for found in self.suggestions(text, **request)]
