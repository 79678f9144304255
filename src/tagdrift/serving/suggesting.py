"""The hashtags that are worth showing for whole texts."""

from collections.abc import Sequence
from dataclasses import replace

from tagdrift.methods.interface import Queries, Ranking
from tagdrift.methods.offers.offer import NEW, Offer, number_offers
from tagdrift.methods.offers.relevance import Relevance, chances_of
from tagdrift.serving.selection import Selection

# By default a hashtag is shown if the text is so likely to be on topic, and if that chance times
# its score is so high. One that stands alone, or is made up, must do better.
LEAST_RELEVANCE, LEAST_CHANCE = 0.55, 0.02
LEAST_BEST_CHANCE, LEAST_BLIND_CHANCE, LEAST_NEW_CHANCE = 0.06, 0.12, 0.1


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
        chances = chances_of(
            self._relevance.signs(self._batch, self._queries.vectors, ranked)
        ).tolist()
        floors = [
            LEAST_CHANCE if r.min_score is None else r.min_score or -1 for r in self._requests
        ]
        kept = [
            offer
            for found in ranked
            for offer in found
            if offer.score >= floors[offer.query] - 1e-4
        ]
        selected = self._selection.of([*kept, *map(replace, self._selection.extras)])
        has_more = []
        for query, (request, chance) in enumerate(zip(self._requests, chances, strict=True)):
            found = ranked[query]
            has_more.append(len(found) == counts[query] and found[-1].score >= floors[query])
            if request.min_score is None:
                selected[query] = worth_showing(selected[query], chance)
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


def worth_showing(offers: list[Offer], relevance: float) -> list[Offer]:
    """A hashtag that the request speaks for itself is shown whatever the text is about."""
    is_on_topic = relevance >= LEAST_RELEVANCE and any(
        offer.score * relevance >= (LEAST_BEST_CHANCE if offer.is_alike else LEAST_BLIND_CHANCE)
        for offer in offers
    )

    def is_worth_it(offer: Offer) -> bool:
        least = LEAST_NEW_CHANCE if offer.number == NEW else LEAST_CHANCE
        return is_on_topic and offer.score * relevance >= least

    return [offer for offer in offers if offer.is_favoured or offer.goes_with or is_worth_it(offer)]
