"""The matches of each query that are worth scoring, with their features."""

from collections.abc import Sequence

import numpy as np

from tagdrift.methods.completion import evidence
from tagdrift.methods.completion.matching import Codes
from tagdrift.methods.completion.table import (
    FIRST_ROW,
    UNMATCHED,
    UNMET,
    Column,
    Stored,
    Table,
    row_of,
)
from tagdrift.methods.ranker.compiled import Floats, Places, kernel, places, starts_of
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
    Column.FRESH, Column.SAMPLED, Column.OWN_WEEKS, Column.OWN_MONTHS, Column.MANY, Column.SUREST,
    Column.CLOSEST, Column.CLOSE_LATELY, Column.AFTER_WORD, Column.LETTERS,
)  # fmt: skip
_TELLING_COLUMNS = np.array(_TELLING, np.int32)


class Matches:
    def __init__(self, batch: TextBatch, matches: Sequence[Places], tops: Sequence[int]) -> None:
        """Each query keeps at least its `tops`."""
        self.tops, sizes = np.array(tops), [max(SHORTLIST, top) for top in tops]
        hashtags, values = zip(*_shortlists(batch, matches, sizes), strict=True)
        self.pairs = Pairs(batch, starts_of([*map(len, hashtags)]), places(np.hstack(hashtags)))
        self.evidence: Floats = np.vstack(values).T  # a row for each `Column`
        self.batch = batch

    def features(self) -> Features:
        """None depends on the corpus's language or its encoder."""
        batch, pairs, evidence = self.batch, self.pairs, self.evidence
        query, popularity = pairs.queries, popularity_of(batch, pairs)
        return {
            **popularity,
            **{column.name.lower(): evidence[column] for column in Column},
            "kinship": evidence[Column.PEERS] / (evidence[Column.FRESH] + 0.05),
            "owns": evidence[Column.OWN_MONTHS] / (popularity["uses"] + 0.01),
            "own_posts": batch.own_posts.counts[query],
            "words": np.diff(batch.tokens.starts)[query],
            "length": batch.state.hashtags.lengths[pairs.hashtags],
            "matches": np.diff(pairs.starts).clip(max=SHORTLIST)[query],
        }


def _shortlists(
    batch: TextBatch, matches: Sequence[Places], sizes: Sequence[int]
) -> list[tuple[Places, Floats]]:
    state, terms, tokens = batch.state, batch.terms, batch.tokens
    stored, table = Stored.of(state), Table.empty(len(state.hashtags), _ROWS + max(sizes))
    zeros = np.zeros(len(state), np.float32)
    own, sampled = batch.own_posts.padded(_OWN_POSTS), _sampled(batch)
    (after_word, ending), peers = _by_ending(batch), _peers(batch, own)
    letters, texts = state.hashtags.letters, tokens.letters.starts[tokens.starts]
    return [
        _shortlist(
            table, stored, zeros, places(matches[row]), sizes[row],
            batch.cutoffs[row], batch.now[row], own[row], peers[row], sampled[row],
            after_word[row], ending[row],
            terms.posts.entries, terms.posts.starts[its], terms.posts.ends[its], terms.rarity[its],
            letters.codes, letters.starts, tokens.letters.codes[texts[row] : texts[row + 1]],
        )
        for row, its in enumerate(map(slice, terms.starts, terms.starts[1:]))
    ]  # fmt: skip


def _sampled(batch: TextBatch) -> Places:
    seasons = (
        spread(batch.posts_before(days - _SEASON_DAYS), batch.posts_before(days + _SEASON_DAYS))
        for days in batch.anniversaries()
    )
    return places(np.hstack([spread(0 * batch.cutoffs, batch.cutoffs), *seasons]))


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
    table: Table,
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
    rarity: Floats,
    codes: Codes,
    starts: Places,
    text: Codes,
) -> tuple[Places, Floats]:
    """`table` and `zeros`, which has a place for each post, are left as they came."""
    table.hashtags[0] = FIRST_ROW
    for hashtag in matches:
        table.rows[hashtag] = UNMET
    evidence.add_newest(table, stored, cutoff, peers, zeros)
    length = np.sqrt(np.sum(rarity**2))
    for term in np.argsort(-rarity):  # a full table turns away what only common terms speak for
        posts = entries[firsts[term] : ends[term]]
        evidence.add_term(table, stored, posts, rarity[term] ** 2 / length, now, zeros)
    evidence.add_habits(table, stored, own, now, zeros)
    for term in range(len(rarity)):
        evidence.add_wording(table, stored, entries[firsts[term] : ends[term]], now, zeros)
    evidence.add_votes(table, stored, after_word, now, 3.0, Column.AFTER_WORD.value)
    evidence.add_votes(table, stored, ending, now, 14.0, Column.ENDING.value)
    evidence.add_votes(table, stored, sampled, now, _EVER, Column.SAMPLED.value)
    for hashtag in matches[::-1]:
        row_of(table.rows, table.hashtags, hashtag)
        table.rows[hashtag] = UNMATCHED
    evidence.add_letters(table, codes, starts, text)

    values = table.values[FIRST_ROW : table.hashtags[0]]
    promise = np.zeros(len(values), np.float32)
    for column in _TELLING_COLUMNS:
        promise += np.sqrt(values[:, column] / (values[:, column].sum() + np.float32(1e-12)))
    best = np.argsort(-promise, kind="mergesort")[:size]
    found = table.hashtags[FIRST_ROW + best], values[best]
    table.values[: table.hashtags[0]] = 0
    return found
