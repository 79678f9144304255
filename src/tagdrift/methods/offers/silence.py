"""What is worth showing by default, which may be nothing.

An offer's chance is its score times the chance that the text is on topic.
"""

from dataclasses import dataclass

from tagdrift.methods.offers.offer import NEW, Offer

LEAST_RELEVANCE = 0.65
LEAST_WORDS = 3  # for a text's meaning, or its author's habits, to tell its subject
LEAST_CHANCE, LEAST_IF_POPULAR, LEAST_IF_NEW = 0.02, 0.045, 0.1  # of any that is shown
LEAST_WITH_REASON, LEAST_ALONE = 0.15, 0.4  # of the best, for the others to be shown with it
LEAST_BY_KEYWORD, LEAST_BY_A_WORD_OR_TWO = 0.1, 0.25  # common words come with popular hashtags
LEAST_COMPANY = 0.3  # the share that shows a companion of the text's own, whatever the text says
# A text that has only begun seldom names its subject yet, so its author and the moment speak.
LEAST_RELEVANCE_IF_BEGUN, LEAST_SCORE_IF_BEGUN = 0.45, 0.01


@dataclass(frozen=True)
class Silence:
    """The rule for one text."""

    relevance: float
    words: float
    is_calibrated: bool  # shares of votes add up to 1, so a high one says nothing
    is_begun: bool = False
    is_hashtags_alone: bool = False

    @property
    def least_score(self) -> float:
        return LEAST_SCORE_IF_BEGUN if self.is_begun else LEAST_CHANCE

    def worth_showing(self, offers: list[Offer]) -> list[Offer]:
        """They come best first. Where the best is a guess, each needs the text's own words."""
        keys = {offer.key for offer in self._fitting(offers)}
        return [offer for offer in offers if offer.key in keys or self._is_exempt(offer)]

    def _fitting(self, offers: list[Offer]) -> list[Offer]:
        if self.is_begun and self.relevance >= LEAST_RELEVANCE_IF_BEGUN:
            guesses = (offer for offer in offers if offer.score >= self.least_score)
            return [offer for offer in guesses if offer.number != NEW or self._fits(offer)]
        fitting = [offer for offer in offers if self._fits(offer)]
        if any(map(self._breaks, _leading(fitting))):
            return fitting
        return [offer for offer in fitting if self._is_named(offer)]

    def _fits(self, offer: Offer) -> bool:
        return self.relevance >= LEAST_RELEVANCE and self._chance(offer) >= _least(offer)

    def _is_named(self, offer: Offer) -> bool:
        least = LEAST_BY_A_WORD_OR_TWO if 0 < self.words < LEAST_WORDS else LEAST_BY_KEYWORD
        return offer.is_spelt or (offer.has_keyword and self._chance(offer) >= least)

    def _breaks(self, offer: Offer) -> bool:
        chance = self._chance(offer)
        is_likely = (offer.is_alike or offer.is_habit) and chance >= LEAST_WITH_REASON
        is_likely |= self.is_calibrated and chance >= LEAST_ALONE
        return self._is_named(offer) or (is_likely and self.words >= LEAST_WORDS)

    def _is_exempt(self, offer: Offer) -> bool:
        is_company = offer.company >= LEAST_COMPANY or (offer.company and self.is_hashtags_alone)
        return bool(offer.is_favoured or is_company)

    def _chance(self, offer: Offer) -> float:
        return offer.score * self.relevance


def _leading(offers: list[Offer]) -> list[Offer]:
    """The best, and any that favour or the text's own hashtags have lifted above it."""
    plain = (at for at, offer in enumerate(offers) if not (offer.is_favoured or offer.company))
    return offers[: next(plain, len(offers)) + 1]


def _least(offer: Offer) -> float:
    if offer.number == NEW:
        return LEAST_IF_NEW
    has_reason = offer.is_spelt or offer.is_alike or offer.is_habit or offer.company
    return LEAST_CHANCE if has_reason else LEAST_IF_POPULAR
