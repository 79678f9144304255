"""One query's table of evidence, with a row for each matching hashtag that a post speaks for.

So a completion's cost follows the evidence, and not the number of hashtags that match.
"""

from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from tagdrift.methods.ranker.compiled import Days, Floats, Places, kernel
from tagdrift.methods.ranker.state.feature_state import FeatureState

UNMATCHED, UNMET, FIRST_ROW = 0, 1, 2  # a match is unmet until it has a row of its own


class Sign(IntEnum):
    FRESH = 0  # the newest posts have it
    PEERS = 1  # those of them whose authors share hashtags with this one
    SAMPLED = 2  # posts of any time, and of this day in earlier years
    OWN_HOURS = 3  # the author's own posts, at four half-lives
    OWN_DAYS = 4
    OWN_WEEKS = 5
    OWN_MONTHS = 6
    OWN_LAST = 7  # one over how many of the author's posts ago
    OWN_ALIKE = 8  # the wording of the author's closest post that has it
    MANY = 9  # sums of its chances given each term, as in the group `keywords`
    SUREST = 10
    LATELY = 11
    COVERS = 12  # the weight of the text's terms that it has come with
    CLOSEST = 13  # the wording of its closest post
    CLOSE = 14  # of all its posts
    CLOSE_LATELY = 15
    AFTER_WORD = 16  # its posts have a hashtag after the text's last word
    ENDING = 17  # its posts have the text's last two words
    LETTERS = 18  # the share of its runs of four letters that the text has


COLUMNS = len(Sign)


class Tally(NamedTuple):
    rows: Places  # of each known hashtag
    hashtags: Places  # of each row. The first entry says how many rows are taken
    values: Floats

    @classmethod
    def empty(cls, known: int, rows: int) -> Self:
        values = np.zeros((rows, COLUMNS), np.float32)
        return cls(np.zeros(known, np.int32), np.zeros(rows, np.int32), values)


class Stored(NamedTuple):
    """The state's arrays, in a form that compiled loops take."""

    clock: Days
    authors: Places
    influence: Floats
    per_term: Floats
    uses: Places  # where each post's start
    posts: Places  # of each use
    hashtags: Places
    weights: Floats

    @classmethod
    def of(cls, state: FeatureState) -> Self:
        uses = state.uses
        of_posts = state.clock, state.authors.of_posts, state.influence, state.per_term
        return cls(*of_posts, uses.starts, uses.posts, uses.hashtags, uses.weights)


@kernel
def row_of(rows: Places, hashtags: Places, hashtag: int) -> int:
    """It is added if there is room. Otherwise it stays `UNMET`, whose row is never read."""
    # Without a branch, since with one Numba counts references to both arrays at each call.
    is_added = (rows[hashtag] == UNMET) & (hashtags[0] < len(hashtags))
    step = is_added * (hashtags[0] - UNMET)
    rows[hashtag] += step
    hashtags[UNMET + step] = hashtag
    hashtags[0] += is_added
    return int(rows[hashtag])
