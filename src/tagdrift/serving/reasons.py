"""Why a hashtag is offered, in a few words. They quote and name no one but the asker."""

from tagdrift.methods.offers.offer import NEW, Offer
from tagdrift.posts.rules import HashtagRule, with_sign

_POPULAR = 5  # recent authors


def reason_for(
    offer: Offer, is_known: bool, is_habit: bool, authors: int, rule: HashtagRule
) -> str:
    """The most telling of what is true of it. `is_known` if some post has this very form."""
    if offer.is_favoured:
        return "One of the hashtags to favour"
    if offer.number == NEW:
        return "New, from the words of your post" if offer.is_spelt else "Used before"
    if not is_known:
        return "Used at this time of an earlier year"
    if offer.is_spelt:
        return "Your post spells it out"
    if offer.goes_with:
        return f"Has been used with {with_sign(offer.goes_with, rule)}"
    if offer.is_alike:
        return "Used on similar posts, and by you" if is_habit else "Used on similar posts"
    if is_habit:
        return "You have used it"
    if authors >= _POPULAR:
        return "Popular this week"
    return "Used this week" if authors else "Used before"
