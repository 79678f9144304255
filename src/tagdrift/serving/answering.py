"""From requests to suggestions, by the posts that are served at one moment."""

from collections.abc import Sequence

import numpy as np

from tagdrift.encoders.interface import Encoder
from tagdrift.methods.interface import History, Queries, Ranking, as_predictions
from tagdrift.methods.offers.accounts import are_habits, recent_authors
from tagdrift.methods.offers.offer import Offer
from tagdrift.methods.offers.relevance import Relevance
from tagdrift.methods.options import MethodOptions
from tagdrift.methods.ranker.model import LearnedRanker, RankerModel
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.methods.ranking import ranking
from tagdrift.posts.rules import HashtagRule
from tagdrift.serving.completing import Completing
from tagdrift.serving.controls import bare
from tagdrift.serving.hashtag_lookup import HashtagLookup
from tagdrift.serving.options import SuggestOptions
from tagdrift.serving.questions import Questions
from tagdrift.serving.reasons import reason_for
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.serving.selection import Selection, shown
from tagdrift.serving.suggesting import Suggesting
from tagdrift.serving.suggestions import Explained, Suggestion

_MOST_POSTS = 2_000_000  # the newest, in a state that is kept beside a voting ranker
_POSTS_AT_ONCE = 40_000
_SPARE, _WIDENING = 10, 16  # more hashtags are ranked than are asked for, as some are left out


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
            self.state, lambda posts: self.history.posts["text"].gather(self._first + posts)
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
        best = [*map(shown, selected, requests)]
        offers = [offer for found in best for offer in found]
        suggestions = self._suggestions(questions, offers)
        if queries:
            suggestions = self._explained(questions, queries, offers, suggestions)
        answers: list[list[Suggestion]] = [[] for _ in requests]
        for offer, suggestion in zip(offers, suggestions, strict=True):
            answers[offer.query].append(suggestion)
        return [
            None if more and len(found) < request.top else answer
            for answer, found, more, request in zip(
                answers, selected, has_more, requests, strict=True
            )
        ]

    def _suggestions(self, questions: Questions, offers: list[Offer]) -> list[Suggestion]:
        batch, names, found = questions.batch, self.state.hashtags.names, []
        facts = recent_authors(batch, offers).tolist(), are_habits(batch, offers).tolist()
        for offer, authors, is_habit in zip(offers, *facts, strict=True):
            is_known = offer.number >= 0 and names[offer.number] == offer.key
            words = () if is_known else self._as_written(questions, offer)
            found.append(
                Suggestion(
                    self._lookup.spelling(offer.key, words),
                    round(offer.score, 4),
                    authors=authors * is_known,
                    reason=reason_for(offer, is_known, is_habit, authors, self._rule),
                )
            )
        return found

    def _as_written(self, questions: Questions, offer: Offer) -> list[str]:
        favoured = questions.requests[offer.query].favour if offer.is_favoured else ()
        return [*(bare(name, self._rule) for name in favoured), *questions.words(offer.query)]

    def _explained(
        self, questions: Questions, queries: Queries, offers: list[Offer], found: list[Suggestion]
    ) -> list[Suggestion]:
        """Those whose requests ask for it. A completion, which no ranker scores, has no evidence."""
        wanted = [at for at, offer in enumerate(offers) if questions.requests[offer.query].explain]
        if not wanted:
            return found
        evidence: list[dict[str, float]] = [{} for _ in wanted]
        if questions.requests[0].prefix is None:
            evidence = _evidence(self.ranker, queries, [offers[at] for at in wanted])
        for at, weights in zip(wanted, evidence, strict=True):
            offer, plain = offers[at], found[at]
            near = self._lookup.nearest_posts(offer.key, queries[offer.query : offer.query + 1])
            found[at] = Explained(
                plain.hashtag,
                plain.score,
                weights,
                near,
                authors=plain.authors,
                reason=plain.reason,
            )
        return found


def _evidence(ranker: Ranking, queries: Queries, offers: list[Offer]) -> list[dict[str, float]]:
    """For each offer, its contributions by name, the largest first."""
    rows = ((offer.query, offer.key, offer.score) for offer in offers)
    found = ranker.evidence(queries, as_predictions(*zip(*rows, strict=True)))
    ordered = (sorted(weights.items(), key=lambda item: -abs(item[1])) for weights in found)
    return [{name: round(weight, 4) for name, weight in weights} for weights in ordered]
