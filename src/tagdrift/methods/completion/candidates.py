"""The matches of each query that are worth scoring, with their features."""

from collections.abc import Sequence

import numpy as np

from tagdrift.methods.completion import evidence
from tagdrift.methods.completion.matching import Codes
from tagdrift.methods.completion.table import (
    COLUMNS,
    FIRST_ROW,
    UNMATCHED,
    UNMET,
    Sign,
    Stored,
    Tally,
    row_of,
)
from tagdrift.methods.ranker.compiled import (
    Floats,
    Places,
    enter,
    floats,
    kernel,
    places,
    run_numbers,
    starts_of,
)
from tagdrift.methods.ranker.features.group import Features, Pairs
from tagdrift.methods.ranker.features.popularity import popularity_of, spread
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.state.tokens import TEXT_START, pair_keys

SHORTLIST = 32
_ROWS = 512
_OWN_POSTS, _HOLE_POSTS, _PAIRS = 192, 256, 64
_OWN_HASHTAGS, _THEIR_USES = 16, 48  # which say who the author's peers are
_SEASON_DAYS = 2
_EVER = 1e6  # days
# The shortlist goes by the sum of a match's shares of these.
_TELLING = (
    Sign.FRESH, Sign.SAMPLED, Sign.OWN_WEEKS, Sign.OWN_MONTHS, Sign.MANY, Sign.SUREST,
    Sign.CLOSEST, Sign.CLOSE_LATELY, Sign.AFTER_WORD, Sign.LETTERS,
)  # fmt: skip
_TELLING_COLUMNS = np.array(_TELLING, np.int32)


class Shortlists:
    def __init__(self, batch: TextBatch, matches: Sequence[Places], tops: Sequence[int]) -> None:
        """Each query keeps at least its `tops`."""
        self.tops, sizes = np.array(tops), [max(SHORTLIST, top) for top in tops]
        hashtags, values = zip(*_shortlists(batch, matches, sizes), strict=True)
        self.pairs = Pairs(batch, starts_of([*map(len, hashtags)]), places(np.hstack(hashtags)))
        self.evidence: Floats = np.vstack(values).T  # a row for each `Sign`
        self.batch = batch

    def features(self) -> Features:
        """None depends on the corpus's language or its encoder."""
        batch, pairs, evidence = self.batch, self.pairs, self.evidence
        query, popularity = pairs.queries, popularity_of(batch, pairs)
        return {
            **popularity,
            **{column.name.lower(): evidence[column] for column in Sign},
            "kinship": evidence[Sign.PEERS] / (evidence[Sign.FRESH] + 0.05),
            "owns": evidence[Sign.OWN_MONTHS] / (popularity["uses"] + 0.01),
            "own_posts": batch.own_posts.counts[query],
            "words": np.diff(batch.tokens.starts)[query],
            "length": batch.state.hashtags.lengths[pairs.hashtags],
            "matches": np.diff(pairs.starts).clip(max=SHORTLIST)[query],
        }


def _shortlists(
    batch: TextBatch, matches: Sequence[Places], sizes: Sequence[int]
) -> list[tuple[Places, Floats]]:
    state, terms, tokens = batch.state, batch.terms, batch.tokens
    stored, table = Stored.of(state), Tally.empty(len(state.hashtags), _ROWS + max(sizes))
    zeros = np.zeros(len(state), np.float32)
    own, sampled = batch.own_posts.padded(_OWN_POSTS), _sampled(batch)
    (after_word, ending), peers = _by_ending(batch), _peers(batch, own)
    letters, texts = state.hashtags.letters, tokens.letters.starts[tokens.starts]
    # Rare terms first: a full table turns away what only common ones speak for.
    rows = run_numbers(terms.starts)
    order = np.lexsort((-terms.rarity, rows))
    weights = floats(terms.rarity**2 / np.sqrt(np.bincount(rows, terms.rarity**2))[rows])[order]
    firsts, ends = terms.posts.starts[order], terms.posts.ends[order]
    return [
        _shortlist(
            table, stored, zeros, places(matches[row]), sizes[row],
            batch.cutoffs[row], batch.now[row], own[row], peers[row], sampled[row],
            after_word[row], ending[row],
            terms.posts.entries, firsts[its], ends[its], weights[its],
            letters.codes, letters.starts, tokens.letters.codes[texts[row] : texts[row + 1]],
        )
        for row, its in enumerate(map(slice, terms.starts, terms.starts[1:]))
    ]  # fmt: skip


def _sampled(batch: TextBatch) -> Places:
    seasons = (
        spread(batch.posts_before(days - _SEASON_DAYS), batch.posts_before(days + _SEASON_DAYS))
        for days in batch.anniversaries()
    )
    return places(-np.sort(-np.hstack([spread(0 * batch.cutoffs, batch.cutoffs), *seasons])))


def _by_ending(batch: TextBatch) -> tuple[Places, Places]:
    """The posts that have a hashtag after each text's last word, and those with its last two."""
    state, starts = batch.state, batch.tokens.starts
    terms = np.vstack([batch.token_terms, [TEXT_START, 0]])
    word, pair = terms[np.where(np.diff(starts), starts[1:] - 1, -1)].T
    holes = state.posts_by_hole[pair_keys(word, 0 * word)].before(batch.cutoffs)
    return holes.padded(_HOLE_POSTS), state.posts_by_term[pair].before(batch.cutoffs).padded(_PAIRS)


def _peers(batch: TextBatch, own: Places) -> Places:
    """The newest uses of a hashtag of each of the author's newest posts."""
    uses, posts = batch.state.uses, own[:, :_OWN_HASHTAGS].ravel()
    cutoffs = batch.cutoffs.repeat(_OWN_HASHTAGS) * (posts >= 0)
    theirs = uses.of(uses.hashtags[uses.starts[posts.clip(0)]], cutoffs)
    return theirs.padded(_THEIR_USES).reshape(batch.size, -1)


@kernel
def _shortlist(
    table: Tally,
    stored: Stored,
    zeros: Floats,
    matches: Places,
    size: int,
    cutoff: int,
    now: float,
    own: Places,
    peers: Places,
    sampled: Places,
    after_word: Places,
    ending: Places,
    entries: Places,
    firsts: Places,
    ends: Places,
    weights: Floats,
    codes: Codes,
    starts: Places,
    text: Codes,
) -> tuple[Places, Floats]:
    """`table` and `zeros`, which has a place for each post, are left as they came."""
    table.hashtags[0] = FIRST_ROW
    for hashtag in matches:
        table.rows[hashtag] = UNMET
    evidence.add_newest(table, stored, cutoff, peers, zeros)
    for term in range(len(weights)):
        posts = entries[firsts[term] : ends[term]]
        evidence.add_term(table, stored, posts, weights[term], now, zeros)
    evidence.add_habits(table, stored, own, now, zeros)
    for term in range(len(weights)):
        evidence.add_wording(table, stored, entries[firsts[term] : ends[term]], now, zeros)
    evidence.add_votes(table, stored, after_word, now, 3.0, Sign.AFTER_WORD.value)
    evidence.add_votes(table, stored, ending, now, 14.0, Sign.ENDING.value)
    evidence.add_votes(table, stored, sampled, now, _EVER, Sign.SAMPLED.value)
    for hashtag in matches[::-1]:
        row_of(table.rows, table.hashtags, hashtag)
        table.rows[hashtag] = UNMATCHED
    evidence.add_letters(table, codes, starts, text)

    return _most_promising(table, size)


@kernel
def _most_promising(table: Tally, size: int) -> tuple[Places, Floats]:
    """It empties the table."""
    rows, values = table.hashtags[0], table.values
    promise, size = np.zeros(rows, np.float32), min(size, rows - FIRST_ROW)
    for column in _TELLING_COLUMNS:
        total = 1e-12
        for row in range(FIRST_ROW, rows):
            total += values[row, column]
        for row in range(FIRST_ROW, rows):
            promise[row] += np.sqrt(values[row, column] / total)
    best, scores = np.zeros((1, size), np.int32), np.full((1, size), -1, np.float32)
    for row in range(FIRST_ROW, rows):
        if promise[row] > scores[0, -1]:
            enter(best, scores, 0, row, promise[row])
    hashtags, found = np.zeros(size, np.int32), np.zeros((size, COLUMNS), np.float32)
    for place in range(size):
        hashtags[place] = table.hashtags[best[0, place]]
        for column in range(COLUMNS):
            found[place, column] = values[best[0, place], column]
    for row in range(rows):
        for column in range(COLUMNS):
            values[row, column] = 0
    return hashtags, found
