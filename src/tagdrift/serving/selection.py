"""From each question's ranking to the hashtags that it may be shown."""

from collections.abc import Sequence

from tagdrift.methods.offers.accounts import are_anothers, are_habits
from tagdrift.methods.offers.company import companions
from tagdrift.methods.offers.forms import are_spelt, common_forms, letters_of
from tagdrift.methods.offers.offer import NEW, Offer, number_offers
from tagdrift.methods.ranker.state.tokens import Letters
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.rules import HashtagRule
from tagdrift.posts.words import folded
from tagdrift.serving.controls import Prefix, bare, patterns_of
from tagdrift.serving.options import SuggestOptions
from tagdrift.serving.questions import Questions
from tagdrift.serving.requests import SuggestionRequest

# A favoured hashtag's odds are so many times those of its score, or of the least that it is given.
_FAVOUR, _LEAST_FAVOURED, _LEAST_IF_SPELT = 10, 0.03, 0.3


class Selection:
    """It knows what suggestions and completions have in common."""

    def __init__(self, questions: Questions, options: SuggestOptions, rule: HashtagRule) -> None:
        self.questions, self.rule = questions, rule
        self._batch, self._options = questions.batch, options
        self._blocked = patterns_of(options.blocked, rule)
        self._excluded = [patterns_of(request.exclude, rule) for request in questions.requests]
        present = [
            Offer(query, hashtag_key(spelling), 0, goes_with=spelling)
            for query, spellings in enumerate(questions.present)
            for spelling in spellings
        ]
        favoured = [
            Offer(query, hashtag_key(name), 0, is_favoured=True)
            for query, request in enumerate(questions.requests)
            for hashtag in request.favour
            if (name := bare(hashtag, rule))
        ]
        self._present = {(offer.query, offer.key) for offer in present}
        if present or favoured:
            number_offers(self._batch, present + favoured)
        if present:
            self._in_common_forms(present, letters_of(present))
            self._present |= {(offer.query, offer.key) for offer in present}
        # What the ranker may not think of.
        self.extras = [*companions(self._batch, present), *favoured]

    def of(self, offers: Sequence[Offer], typed: Sequence[Prefix] = ()) -> list[list[Offer]]:
        """Each query's, best first. `typed` has what each is completing."""
        by_query: list[dict[str, Offer]] = [{} for _ in self.questions.requests]
        if not offers:
            return [[] for _ in by_query]
        batch, letters = self._batch, letters_of(offers)
        self._in_favoured_forms(offers)
        is_spelt = are_spelt(batch, offers, letters).tolist()
        for place, offer in enumerate(offers):
            is_typed = bool(typed and typed[offer.query].letters == letters.string(place))
            offer.is_spelt, is_spelt[place] = is_spelt[place], is_spelt[place] or is_typed
        self._in_common_forms(offers, letters, typed)
        is_hidden = are_anothers(batch, offers) & (not self._options.share_personal)
        facts = is_hidden.tolist(), is_spelt, are_habits(batch, offers).tolist()
        for offer, hidden, spelt, is_habit in zip(offers, *facts, strict=True):
            offer.is_habit = is_habit
            if not hidden or spelt or offer.is_favoured:
                _merge(by_query[offer.query].setdefault(offer.key, offer), offer)
        return [_best_first([*found.values()]) for found in by_query]

    def _in_favoured_forms(self, offers: Sequence[Offer]) -> None:
        """Whoever favours a hashtag has chosen how it is written."""
        form_of = str if self.rule == "labels" else folded
        if favoured := {(o.query, form_of(o.key)): o for o in offers if o.is_favoured}:
            for offer in offers:
                if chosen := favoured.get((offer.query, form_of(offer.key))):
                    offer.key, offer.number, offer.is_favoured = chosen.key, chosen.number, True

    def _in_common_forms(
        self, offers: Sequence[Offer], letters: Letters, typed: Sequence[Prefix] = ()
    ) -> None:
        """Labels are written with care. A completion keeps to the typed letters and accents."""
        hashtags = self._batch.state.hashtags
        forms = {} if self.rule == "labels" else common_forms(self._batch, offers, letters)
        for place, number in forms.items():
            offer, form = offers[place], hashtags.letters.string(number)
            name, prefix = hashtags.names[number], typed[offer.query] if typed else Prefix("", "")
            loses_accent = prefix.is_as_accented_in(offer.key) > prefix.is_as_accented_in(name)
            if not offer.is_favoured and prefix.letters in form and not loses_accent:
                offer.key, offer.number = name, number
                offer.is_spelt &= form == letters.string(place)

    def allowed(self, offers: Sequence[Offer]) -> list[Offer]:
        return [offer for offer in offers if self._is_allowed(offer)]

    def _is_allowed(self, offer: Offer) -> bool:
        if self.rule == "labels" and not offer.is_favoured:  # then none is made up
            names = self._batch.state.hashtags.names
            if offer.number == NEW or names[offer.number] != offer.key:
                return False
        return not (
            (offer.query, offer.key) in self._present
            or offer.key in self._blocked
            or offer.key in self._excluded[offer.query]
        )


def shown(offers: list[Offer], request: SuggestionRequest) -> list[Offer]:
    """The best of a query's. The last place is kept for a favoured hashtag, if none has one."""
    offers = [
        offer for offer in offers if max(round(offer.score, 4), 0) >= (request.min_score or 0)
    ]
    best, favoured = offers[: request.top], [offer for offer in offers if offer.is_favoured]
    if favoured and request.top > 1 and not any(offer.is_favoured for offer in best):
        best[-1] = favoured[0]
    return best


def _merge(kept: Offer, other: Offer) -> None:
    """The ranker and a post's own hashtags speak for one independently."""
    if (kept.goes_with is None) == (other.goes_with is None):
        kept.score = max(kept.score, other.score)
    else:
        kept.score += other.score * (1 - kept.score)
    kept.goes_with = kept.goes_with or other.goes_with
    kept.company = max(kept.company, other.company)
    kept.is_alike |= other.is_alike
    kept.has_keyword |= other.has_keyword
    kept.is_spelt |= other.is_spelt
    kept.is_favoured |= other.is_favoured


def _best_first(offers: list[Offer]) -> list[Offer]:
    for offer in offers:
        if offer.is_favoured:
            score = max(offer.score, _LEAST_IF_SPELT if offer.is_spelt else _LEAST_FAVOURED)
            offer.score = _FAVOUR * score / (1 + (_FAVOUR - 1) * score)
    return sorted(offers, key=lambda offer: -offer.score)
