"""The hashtags that are worth showing for whole texts."""

from collections.abc import Sequence
from dataclasses import replace

from tagdrift.methods.interface import Queries, Ranking
from tagdrift.methods.offers.offer import NEW, Offer, number_offers
from tagdrift.methods.offers.relevance import Relevance
from tagdrift.serving.selection import Selection

# By default a hashtag is shown if the text is so likely to be on topic, and if that chance times
# its score is so high. One that stands alone, or is made up, must do better.
LEAST_RELEVANCE, LEAST_CHANCE = 0.5, 0.025
LEAST_BEST_CHANCE, LEAST_NEW_CHANCE = 0.1, 0.1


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
        chances = self._relevance.chances(self._batch, self._queries.vectors, ranked).tolist()
        kept, has_more = list[Offer](), []
        for request, found, chance, count in zip(
            self._requests, ranked, chances, counts, strict=True
        ):
            if request.min_score is None:
                found = worth_showing(found, chance)
            kept += found
            has_more.append(len(found) == count and found[-1].score >= (request.min_score or -1))
        return self._selection.of([*kept, *map(replace, self._selection.extras)]), has_more

    def ranked(self, counts: Sequence[int]) -> list[list[Offer]]:
        ranked: list[list[Offer]] = [[] for _ in counts]
        predicted = self._selection.questions.predictions(self._ranker, self._queries, max(counts))
        for query, key, score in predicted:
            if len(ranked[query]) < counts[query]:
                ranked[query].append(Offer(query, key, score))
        number_offers(self._batch, [offer for found in ranked for offer in found])
        return ranked


def worth_showing(ranked: list[Offer], relevance: float) -> list[Offer]:
    if not ranked or relevance < LEAST_RELEVANCE or ranked[0].score * relevance < LEAST_BEST_CHANCE:
        return []
    return [
        offer
        for offer in ranked
        if offer.score * relevance >= (LEAST_NEW_CHANCE if offer.number == NEW else LEAST_CHANCE)
    ]
