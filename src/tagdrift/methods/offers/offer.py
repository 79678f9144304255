"""A hashtag on its way from a ranking to a user."""

from collections.abc import Sequence
from dataclasses import dataclass

from tagdrift.methods.ranker.compiled import Days, Places, places
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.state.inverted_index import Postings
from tagdrift.posts.hashtags import earlier_forms

NEW = -1


@dataclass(slots=True)
class Offer:
    query: int  # its row in a batch
    key: str
    score: float
    number: int = NEW  # in the state, if a post before the cutoff has it or an earlier year's form
    is_alike: bool = False  # posts like the query have it
    has_keyword: bool = False  # a word or word pair of the query has often come with it
    is_habit: bool = False  # the query's author has used it
    is_spelt: bool = False  # by the query's words
    goes_with: str | None = None  # a hashtag of the query, as written there
    company: float = 0  # the share of that one's posts that have this too
    is_favoured: bool = False


def number_offers(batch: TextBatch, offers: Sequence[Offer]) -> None:
    numbers = batch.state.hashtags.numbers
    known = batch.state.hashtags.count_before(batch.cutoffs).tolist()
    for offer in offers:
        limit = known[offer.query]
        if (number := numbers.get(offer.key, limit)) >= limit:
            earlier = (numbers.get(form, limit) for form, _, _ in earlier_forms(offer.key))
            number = next((found for found in earlier if found < limit), NEW)
        offer.number = number


def days_unused(batch: TextBatch, offers: Sequence[Offer]) -> Days:
    """From each one's last use to its query's post."""
    last = batch.state.uses.posts[uses_of(batch, offers).last]
    return batch.days[queries_of(offers)] - batch.state.days[last]


def queries_of(offers: Sequence[Offer]) -> Places:
    return places([offer.query for offer in offers])


def uses_of(batch: TextBatch, offers: Sequence[Offer]) -> Postings:
    """Those before each one's cutoff."""
    hashtags = places([offer.number for offer in offers])
    return batch.state.uses.of(hashtags, batch.cutoffs[queries_of(offers)])
