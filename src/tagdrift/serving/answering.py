"""From requests to suggestions, by the posts that are served at one moment."""

from collections.abc import Sequence

import numpy as np

from tagdrift.encoders.interface import Encoder
from tagdrift.methods.interface import History, Queries
from tagdrift.methods.offers.relevance import Relevance
from tagdrift.methods.options import MethodOptions
from tagdrift.methods.ranker.model import LearnedRanker, RankerModel
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.methods.ranking import ranking
from tagdrift.posts.rules import HashtagRule
from tagdrift.serving.completing import Completing
from tagdrift.serving.hashtag_lookup import HashtagLookup
from tagdrift.serving.options import SuggestOptions
from tagdrift.serving.presenting import Presenting
from tagdrift.serving.questions import Questions
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.serving.selection import Selection, shown
from tagdrift.serving.suggesting import Suggesting
from tagdrift.serving.suggestions import Suggestion

_MOST_POSTS = 2_000_000  # the newest, in a state that is kept beside a voting ranker
_POSTS_AT_ONCE = 40_000
# More hashtags are ranked than are asked for, as some are left out. If too many are, more still.
_SPARE, _WIDENING, _MOST_SPARE = 10, 16, 2_560


class Answerer:
    """Its history has at least one post. Threads may share it, except during `catch_up`."""

    def __init__(
        self,
        history: History,
        method: MethodOptions,
        model: RankerModel | None,
        encoder: Encoder,
        rule: HashtagRule = "x",
    ) -> None:
        self.history, self.ranker = history, ranking(method, history, model)
        self._lookup, self.encoder, self._rule = HashtagLookup(history), encoder, rule
        if isinstance(self.ranker, LearnedRanker):
            self.state, self._first = self.ranker.state, 0
        else:
            self.state, self._first = FeatureState(), max(0, history.posts.height - _MOST_POSTS)
            self._grow_state(history)
        self.relevance = Relevance(
            self.state,
            lambda posts: self.history.posts["text"].gather(self._first + posts),
            encoder,
        )

    def catch_up(self, history: History) -> None:
        """With a history that starts with the posts that it has, and has the same `search`."""
        self.ranker.catch_up(history)
        self._grow_state(history)
        self._lookup.catch_up(history)
        self.history = history

    def answer(
        self, requests: Sequence[SuggestionRequest], options: SuggestOptions
    ) -> list[list[Suggestion]]:
        results: dict[int, list[Suggestion]] = {}
        for completes in (True, False):
            waiting = [
                at for at, asked in enumerate(requests) if (asked.prefix is not None) == completes
            ]
            spare = _SPARE
            while waiting:
                found = self._answers([requests[at] for at in waiting], options, spare)
                results |= {
                    at: answer
                    for at, answer in zip(waiting, found, strict=True)
                    if answer is not None
                }
                waiting, spare = [at for at in waiting if at not in results], spare * _WIDENING
        return [results[at] for at in range(len(requests))]

    def spelling(self, hashtag: str) -> str:
        return self._lookup.spelling(hashtag)

    def _grow_state(self, history: History) -> None:
        for first in range(self._first + len(self.state), history.posts.height, _POSTS_AT_ONCE):
            posts = history.posts.slice(first, _POSTS_AT_ONCE)
            self.state.append(posts, history.search.vectors(first + np.arange(posts.height)))

    def _answers(
        self, requests: Sequence[SuggestionRequest], options: SuggestOptions, spare: int
    ) -> list[list[Suggestion] | None]:
        """All complete, or none does. None where more than `spare` hashtags were left out."""
        questions = Questions.of(requests, self.state, self.history.posts["created_at"], self._rule)
        selection, queries = Selection(questions, options, self._rule), None
        completes = requests[0].prefix is not None
        if not completes or any(request.explain for request in requests):
            vectors = self.encoder.encode(questions.posts["text"].to_list())
            queries = Queries.of(questions.posts, vectors)
        source = (
            Suggesting(selection, queries, self.ranker, self.relevance)
            if queries and not completes
            else Completing(selection, self._lookup)
        )
        selected, has_more = source.offers([request.top + spare for request in requests])
        presenting = Presenting(questions, self._lookup, self._rule)
        answers = presenting.suggestions([*map(shown, selected, requests)], queries, self.ranker)
        lacking = (len(found) < asked.top for found, asked in zip(selected, requests, strict=True))
        return [
            None if more and lacks and spare < _MOST_SPARE else answer
            for answer, more, lacks in zip(answers, has_more, lacking, strict=True)
        ]
