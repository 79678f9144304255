"""Whether a text is on the corpus's topics at all, which a ranker's scores take for granted.

Each sign is measured against the corpus's own posts, so one set of weights serves any corpus,
encoder and language. `python -m benchmarks silence fit` makes them.
"""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.offers.offer import Offer, queries_of, uses_of
from tagdrift.methods.ranker.compiled import Floats, Places, floats, places, run_numbers
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.methods.ranker.state.tokens import Tokens, terms_of
from tagdrift.methods.ranker.state.vectors import Quantised

WEIGHTS = {
    "closeness": 5.0,  # to the posts of its best hashtags
    "centrality": 6.0,  # to all posts
    "known_words": 0.7,
    "known_pairs": 1.2,
    "length": 1.1,
    "best_score": 0.8,
    "constant": -1.2,
}

_SAMPLE = 192  # posts
_BEST, _THEIR_POSTS = 5, 48
_ALIKE = 0.3  # a closeness
_DOUBT, _MOST_WORDS = 2, 20  # words, which are taken to be as known as any post's
# Real posts have many words that no other has. Where they have not, a few hundred words are all
# that is known, as in generated posts, and a typed text will share about so many words and pairs.
_REAL_SHARE_OF_LONE_WORDS, _IN_A_SMALL_VOCABULARY = 0.1, np.array([0.45, 0.08])


@dataclass(frozen=True)
class Norms:
    """What is usual among the posts before some position."""

    mean: Floats  # vector
    cosine: float  # of two posts
    known: Floats  # the shares of a post's words and word pairs that another post has too

    @classmethod
    def of(cls, state: FeatureState, texts_at: Callable[[Places], pl.Series], end: int) -> Self:
        posts = places(np.unique(np.linspace(0, end - 1, _SAMPLE).astype(int)))
        mean, tokens = state.vectors.unit(posts).mean(axis=0), Tokens.of(texts_at(posts))
        terms = terms_of(tokens.words, tokens.starts)
        is_known = state.posts_by_term[terms.ravel()].before(end).counts.reshape(-1, 2) > 1
        known = (is_known.sum(axis=0) + 1) / (len(is_known) + 2)
        lone = (np.unique(tokens.words, return_counts=True)[1] == 1).sum() / max(len(terms), 1)
        unreal = max(0, 1 - lone / _REAL_SHARE_OF_LONE_WORDS)
        known -= unreal * (known - _IN_A_SMALL_VOCABULARY).clip(0)
        cosine = (len(posts) * float(mean @ mean) - 1) / max(len(posts) - 1, 1)
        return cls(mean, min(cosine, 0.999), floats(known.clip(max=0.98)))


class Relevance:
    def __init__(self, state: FeatureState, texts_at: Callable[[Places], pl.Series]) -> None:
        """`texts_at` gives the texts of the state's posts at some positions."""
        self._norms = lru_cache(64)(lambda end: astuple(Norms.of(state, texts_at, end)))

    def chances(
        self, batch: TextBatch, vectors: NDArray[np.float16], ranked: Sequence[Sequence[Offer]]
    ) -> Floats:
        """That each query is on topic. Its `ranked` offers are told whether they are alike."""
        signs = self.signs(batch, vectors, ranked)
        log_odds = np.sum([weight * signs[name] for name, weight in WEIGHTS.items()], axis=0)
        return floats(1 / (1 + np.exp(-log_odds.clip(-30, 30))))

    def signs(
        self, batch: TextBatch, vectors: NDArray[np.float16], ranked: Sequence[Sequence[Offer]]
    ) -> dict[str, Floats]:
        norms = [self._norms(_rounded_down(cutoff)) for cutoff in batch.cutoffs.tolist()]
        means, usual, known = map(np.array, zip(*norms, strict=True))
        asked, offers = Quantised.of(vectors), [offer for found in ranked for offer in found]
        queries = queries_of(offers)
        near = (_nearest(batch, asked, offers) - usual[queries]) / (1 - usual[queries])
        closeness, best_score = np.zeros(batch.size), np.full(batch.size, 0.01)
        places_among = (place for found in ranked for place in range(len(found)))
        for offer, place, nearness in zip(offers, places_among, near.tolist(), strict=True):
            offer.is_alike = nearness >= _ALIKE
            if place < _BEST and offer.number >= 0:
                closeness[offer.query] = max(closeness[offer.query], nearness)
                best_score[offer.query] = max(best_score[offer.query], offer.score)

        words, rows = np.diff(batch.tokens.starts), run_numbers(batch.tokens.starts)
        found = [np.bincount(rows, counts > 0, batch.size) for counts in batch.token_counts.T]
        shares = (np.array(found) + _DOUBT * known.T) / (words + _DOUBT)
        known_words, known_pairs = _log_odds(shares) - _log_odds(known.T)
        return {
            "closeness": closeness,
            "centrality": ((asked.unit() * means).sum(axis=1) - usual) / (1 - usual),
            "known_words": known_words,
            "known_pairs": known_pairs,
            "length": np.log(words.clip(1, _MOST_WORDS)),
            "best_score": np.log(best_score),
            "constant": np.ones(batch.size),
        }


def _nearest(batch: TextBatch, asked: Quantised, offers: Sequence[Offer]) -> Floats:
    """Each offer's highest cosine with the newest posts that have it."""
    state, uses = batch.state, uses_of(batch, offers).padded(_THEIR_POSTS)
    posts = places(np.where(uses < 0, -1, state.uses.posts[uses]))
    return floats(state.vectors.cosines(asked, queries_of(offers), posts).max(axis=1))


def _rounded_down(position: int) -> int:
    """To three bits, so that norms are seldom measured again, and no later post changes them."""
    spare = max(0, position.bit_length() - 3)
    return max(1, position >> spare << spare)


def _log_odds(shares: Floats) -> Floats:
    return floats(np.log(shares / (1 - shares)))
