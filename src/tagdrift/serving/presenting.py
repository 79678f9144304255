"""Offers as a user gets them: spelt, with their authors and reasons, and explained if asked."""

from tagdrift.methods.interface import Queries, Ranking, as_predictions
from tagdrift.methods.offers.accounts import recent_authors
from tagdrift.methods.offers.offer import NEW, Offer, days_unused
from tagdrift.posts.rules import HashtagRule, with_sign
from tagdrift.serving.controls import bare
from tagdrift.serving.hashtag_lookup import HashtagLookup
from tagdrift.serving.questions import Questions
from tagdrift.serving.suggestions import Explained, Suggestion

_POPULAR = 5  # recent authors


class Presenting:
    def __init__(self, questions: Questions, lookup: HashtagLookup, rule: HashtagRule) -> None:
        self._questions, self._lookup, self._rule = questions, lookup, rule

    def suggestions(
        self, by_query: list[list[Offer]], queries: Queries | None, ranker: Ranking
    ) -> list[list[Suggestion]]:
        """There are `queries` if any request asks for an explanation."""
        batch, offers = self._questions.batch, [offer for found in by_query for offer in found]
        facts = recent_authors(batch, offers).tolist(), days_unused(batch, offers).tolist()
        found = [*map(self._suggestion, offers, *facts)]
        requests = self._questions.requests
        if queries and (wanted := [at for at, o in enumerate(offers) if requests[o.query].explain]):
            evidence = self._evidence([offers[at] for at in wanted], queries, ranker)
            for at, weights in zip(wanted, evidence, strict=True):
                plain, query = found[at], offers[at].query
                near = self._lookup.nearest_posts(offers[at].key, queries[query : query + 1])
                fields = plain.hashtag, plain.score, weights, near
                found[at] = Explained(*fields, authors=plain.authors, reason=plain.reason)
        in_order = iter(found)
        return [[next(in_order) for _ in offers] for offers in by_query]

    def _suggestion(self, offer: Offer, authors: int, days: float) -> Suggestion:
        names, words = self._questions.batch.state.hashtags.names, []
        is_known = offer.number != NEW and names[offer.number] == offer.key
        if not is_known:
            favoured = self._questions.requests[offer.query].favour if offer.is_favoured else ()
            words = [bare(name, self._rule) for name in favoured]
            words += self._questions.words(offer.query)
        return Suggestion(
            self._lookup.spelling(offer.key, words),
            round(offer.score, 4),
            authors=authors * is_known,
            reason=self._reason(offer, is_known) or _by_its_use(authors, days),
        )

    def _reason(self, offer: Offer, is_known: bool) -> str | None:
        """The most telling of what is true of it. None quotes or names anyone but the asker."""
        if offer.is_favoured:
            return "A featured hashtag"
        if offer.number == NEW:
            return "New, from the words of your post" if offer.is_spelt else "Used before"
        if not is_known:
            return "Used at this time of an earlier year"
        if offer.is_spelt:
            return "Your post spells it out"
        if offer.goes_with:
            return f"Has been used with {with_sign(offer.goes_with, self._rule)}"
        if offer.is_alike:
            return "Used on similar posts" + ", and by you" * offer.is_habit
        return "You have used it" if offer.is_habit else None

    def _evidence(
        self, offers: list[Offer], queries: Queries, ranker: Ranking
    ) -> list[dict[str, float]]:
        """For each, its contributions by name, the largest first. No ranker scores a completion."""
        if self._questions.requests[0].prefix is not None:
            return [{} for _ in offers]
        rows = ((offer.query, offer.key, offer.score) for offer in offers)
        found = ranker.evidence(queries, as_predictions(*zip(*rows, strict=True)))
        ordered = (sorted(weights.items(), key=lambda item: -abs(item[1])) for weights in found)
        return [{name: round(weight, 4) for name, weight in weights} for weights in ordered]


def _by_its_use(authors: int, days: float) -> str:
    if days < 7:
        return "Popular this week" if authors >= _POPULAR else "Used this week"
    count, unit = (days // 7, "week") if days < 61 else (days // 30.4, "month")
    return f"Last used {count:.0f} {unit}{'s' * (count > 1)} ago"
