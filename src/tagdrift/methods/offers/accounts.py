"""Who uses a hashtag. A post with no author counts as one more account's."""

from collections.abc import Sequence

import numpy as np

from tagdrift.methods.offers.offer import Offer, queries_of, uses_of
from tagdrift.methods.ranker.compiled import Flags, Places, kernel, places
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.state.feature_state import Total
from tagdrift.methods.ranker.state.inverted_index import MIXER

FEWEST_ACCOUNTS = 10  # with fewer, they are the corpus, and no hashtag is anyone's own

_OWNERS_SHARE, _MOST_ACCOUNTS, _USES_WEIGHED = 0.9, 4, 256
_RECENT_DAYS, _USES_COUNTED = 7, 5_000
_OWN_POSTS = 192


def are_anothers(batch: TextBatch, offers: Sequence[Offer]) -> Flags:
    """Whether one account has all but a few of each one's uses, and the query's author none."""
    state, queries = batch.state, queries_of(offers)
    uses = uses_of(batch, offers).newest(_USES_WEIGHED)
    # So that no account makes a common hashtag its own by a flood.
    may_be = state.uses.totals[uses.last, Total.AUTHORS] <= _MOST_ACCOUNTS
    may_be &= state.authors.count_before(batch.cutoffs)[queries] >= FEWEST_ACCOUNTS
    starts = places(np.where(may_be, uses.starts, uses.ends))
    writers = state.uses.posts, state.authors.of_posts
    return _are_anothers(uses.entries, starts, uses.ends, *writers, batch.authors[queries])


def recent_authors(batch: TextBatch, offers: Sequence[Offer]) -> Places:
    """How many have used each in the last seven days of posts, in up to its 5,000 newest uses."""
    state, uses = batch.state, uses_of(batch, offers).newest(_USES_COUNTED)
    week_ago = places(np.searchsorted(state.clock, batch.now - _RECENT_DAYS))[queries_of(offers)]
    starts = state.uses.before(uses, week_ago).ends
    return _distinct(uses.entries, starts, uses.ends, state.uses.posts, state.authors.of_posts)


def are_habits(batch: TextBatch, offers: Sequence[Offer]) -> Flags:
    """Whether the newest posts of the query's author have each."""
    own, uses = batch.own_posts.newest(_OWN_POSTS), batch.state.uses
    queries, hashtags = queries_of(offers), places([offer.number for offer in offers])
    firsts, ends = own.starts[queries], own.ends[queries]
    return _have(own.entries, firsts, ends, uses.starts, uses.hashtags, hashtags)


@kernel
def _are_anothers(
    entries: Places, firsts: Places, ends: Places, posts: Places, authors: Places, askers: Places
) -> Flags:
    found = np.zeros(len(askers), np.bool_)
    for at in range(len(askers)):
        owner, lead = -1, 0  # Boyer and Moore's majority vote
        for use in entries[firsts[at] : ends[at]]:
            owner = owner if lead else authors[posts[use]]
            lead += 1 if authors[posts[use]] == owner else -1
        owners = own = 0
        for use in entries[firsts[at] : ends[at]]:
            owners += authors[posts[use]] == owner
            own += authors[posts[use]] == askers[at] and askers[at] >= 0
        found[at] = owner >= 0 and not own and owners > _OWNERS_SHARE * (ends[at] - firsts[at])
    return found


@kernel
def _distinct(
    entries: Places, firsts: Places, ends: Places, posts: Places, authors: Places
) -> Places:
    counts = np.zeros(len(firsts), np.int32)
    for at in range(len(firsts)):
        # Gathered first, so that the reads from memory overlap.
        writers = np.empty(ends[at] - firsts[at], np.int32)
        for place in range(len(writers)):
            writers[place] = authors[posts[entries[firsts[at] + place]]]
        size = 2
        while size <= 2 * len(writers):
            size *= 2
        met = np.full(size, -1, np.int32)  # a hash set
        for author in writers:
            slot = author * MIXER >> 33 & size - 1
            while met[slot] >= 0 and met[slot] != author:
                slot = slot + 1 & size - 1
            counts[at] += met[slot] < 0
            met[slot] = author
    return counts


@kernel
def _have(
    entries: Places, firsts: Places, ends: Places, uses: Places, used: Places, hashtags: Places
) -> Flags:
    found = np.zeros(len(hashtags), np.bool_)
    for at in range(len(hashtags)):
        for post in entries[firsts[at] : ends[at]]:
            for use in range(uses[post], uses[post + 1]):
                found[at] |= used[use] == hashtags[at]
    return found
