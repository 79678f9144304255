"""What is worth showing by default, which may be nothing.

An offer's chance is its score times the chance that the text is on topic.
"""

from tagdrift.methods.offers.offer import NEW, Offer

LEAST_RELEVANCE = 0.65
LEAST_CHANCE, LEAST_IF_POPULAR, LEAST_IF_NEW = 0.02, 0.035, 0.1  # of any that is shown
# None is shown unless the text spells one, or one has such a chance.
LEAST_IF_ALIKE, LEAST_IF_HABIT, LEAST_ALONE = 0.04, 0.08, 0.4


def worth_showing(offers: list[Offer], relevance: float) -> list[Offer]:
    """One that is favoured, or goes with the text's own, is shown whatever the text is about."""
    fitting = [offer.score * relevance >= _least(offer) for offer in offers]
    is_on_topic = relevance >= LEAST_RELEVANCE and any(
        fits and _breaks_silence(offer, offer.score * relevance)
        for offer, fits in zip(offers, fitting, strict=True)
    )
    return [
        offer
        for offer, fits in zip(offers, fitting, strict=True)
        if offer.is_favoured or offer.goes_with or (is_on_topic and fits)
    ]


def _least(offer: Offer) -> float:
    if offer.number == NEW:
        return LEAST_IF_NEW
    return LEAST_CHANCE if offer.is_spelt or offer.is_alike or offer.is_habit else LEAST_IF_POPULAR


def _breaks_silence(offer: Offer, chance: float) -> bool:
    return (
        offer.is_spelt
        or chance >= LEAST_ALONE
        or (offer.is_alike and chance >= LEAST_IF_ALIKE)
        or (offer.is_habit and chance >= LEAST_IF_HABIT)
    )
