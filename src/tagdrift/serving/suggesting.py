"""The hashtags that are worth showing for whole texts."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from tagdrift.methods.interface import Queries, Ranking
from tagdrift.methods.offers.offer import Offer, number_offers
from tagdrift.methods.offers.relevance import Relevance, chances_of
from tagdrift.methods.offers.silence import Silence
from tagdrift.methods.ranker.model import LearnedRanker
from tagdrift.serving.selection import Selection

_ROUNDING = 1e-4  # of a score that is shown


class Suggesting:
    def __init__(
        self, selection: Selection, queries: Queries, ranker: Ranking, relevance: Relevance
    ) -> None:
        self._selection, self._queries = selection, queries
        self._ranker, self._relevance = ranker, relevance
        self._batch, self._requests = selection.questions.batch, selection.questions.requests

    def offers(self, counts: Sequence[int]) -> tuple[list[list[Offer]], list[bool]]:
        """From each one's best `counts` hashtags, and whether more might be worth showing."""
        ranked = self.ranked(counts)
        silences = self._silences(ranked)
        kept, has_more = list[Offer](), []
        for request, found, count, silence in zip(
            self._requests, ranked, counts, silences, strict=True
        ):
            least = silence.least_score if request.min_score is None else request.min_score or -inf
            high = [offer for offer in found if offer.score >= least - _ROUNDING]
            kept += high
            has_more.append(len(high) == count)
        selected = self._selection.of([*kept, *map(replace, self._selection.extras)])
        for query, silence in enumerate(silences):
            if self._requests[query].min_score is None:
                selected[query] = silence.worth_showing(selected[query])
                has_more[query] &= bool(selected[query])
        return [*map(self._selection.allowed, selected)], has_more

    def ranked(self, counts: Sequence[int]) -> list[list[Offer]]:
        ranked: list[list[Offer]] = [[] for _ in counts]
        predicted = self._selection.questions.predictions(self._ranker, self._queries, max(counts))
        for query, key, score in predicted:
            if len(ranked[query]) < counts[query]:
                ranked[query].append(Offer(query, key, score))
        number_offers(self._batch, [offer for found in ranked for offer in found])
        return ranked

    def _silences(self, ranked: list[list[Offer]]) -> list[Silence]:
        signs = self._relevance.signs(self._batch, self._queries.vectors, ranked)
        questions, is_learned = self._selection.questions, isinstance(self._ranker, LearnedRanker)
        texts = chances_of(signs), signs["spoken_words"], signs["is_begun"] > 0
        return [
            Silence(chance, words, is_learned, is_begun, questions.is_hashtags_alone(query))
            for query, (chance, words, is_begun) in enumerate(
                zip(*(column.tolist() for column in texts), strict=True)
            )
        ]
