"""Whether a text is on the corpus's topics at all, which a ranker's scores take for granted.

Each sign is measured against the corpus's own posts, so one set of weights serves any corpus,
encoder and language. `python -m benchmarks silence fit` makes them.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from tagdrift.encoders.interface import Encoder
from tagdrift.methods.interface import places_in_runs
from tagdrift.methods.offers.grief import Grief
from tagdrift.methods.offers.offer import Offer, queries_of, uses_of
from tagdrift.methods.offers.silence import LEAST_WORDS
from tagdrift.methods.ranker.compiled import Floats, Places, floats, kernel, places, run_numbers
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.methods.ranker.state.tokens import Tokens, terms_of
from tagdrift.methods.ranker.state.vectors import FAR, Quantised

WEIGHTS = {
    "closeness": 6.8,  # to the posts of its best hashtags
    "keyword": 0.24,  # how surely one of its terms has come with one of those
    "centrality": 15.76,  # to all posts
    "known_words": 0.66,
    "known_pairs": 1.05,
    "length": -0.57,
    "best_score": 0.94,
    "constant": 3.81,
}

_SAMPLE = 192  # posts
_FEW_HASHTAGS = 8  # posts with fewer share a subject, so their cosines are no usual ones
_BEST, _THEIR_POSTS = 5, 48
_ALIKE, _SURE = 0.32, 0.3  # a closeness and a keyword that make a post like a hashtag's
_SURE_EMOJI = 0.15  # for a text of emoji alone, which few encoders know
_UNLIKE, _VERY_ALIKE, _VERY_SURE = 0.22, 0.45, 0.4
_MOST_KNOWN = 0.3  # log-odds. Better known than a post's are only common words, which say little
_DOUBT, _MOST_WORDS = 2, 20  # words, which are taken to be as known as any post's
_MOST_IF_BEGUN, _FULL_STOPS = 5, ".!?\u3002"
# Real posts have many words that no other has. Where they have not, a few hundred words are all
# that is known, as in generated posts, and a typed text will share about so many words and pairs.
_REAL_SHARE_OF_LONE_WORDS, _IN_A_SMALL_VOCABULARY = 0.1, np.array([0.45, 0.08])


class Norms(NamedTuple):
    """What is usual among the posts before some position."""

    mean: Floats  # vector
    cosine: float  # of two posts
    known: Floats  # the shares of a post's words and word pairs that another post has too
    grief: float  # the nearness to it that is far beyond the posts' own

    @classmethod
    def of(
        cls, state: FeatureState, texts_at: Callable[[Places], pl.Series], grief: Grief, end: int
    ) -> Self:
        posts = places(np.unique(np.linspace(0, end - 1, _SAMPLE).astype(int)))
        vectors, tokens = state.vectors.unit(posts), Tokens.of(texts_at(posts))
        mean = vectors.mean(axis=0)
        terms = terms_of(tokens.words, tokens.starts)
        is_known = state.posts_by_term[terms.ravel()].before(end).counts.reshape(-1, 2) > 1
        known = (is_known.sum(axis=0) + 1) / (len(is_known) + 2)
        lone = (np.unique(tokens.words, return_counts=True)[1] == 1).sum() / max(len(terms), 1)
        unreal = max(0, 1 - lone / _REAL_SHARE_OF_LONE_WORDS)
        known -= unreal * (known - _IN_A_SMALL_VOCABULARY).clip(0)
        cosine = (len(posts) * float(mean @ mean) - 1) / max(len(posts) - 1, 1)
        cosine *= min(1, (int(state.hashtags.count_before(places(end))) - 1) / _FEW_HASHTAGS)
        return cls(
            mean, min(cosine, 0.999), floats(known.clip(max=0.98)), grief.limit_among(vectors)
        )


class Relevance:
    def __init__(
        self, state: FeatureState, texts_at: Callable[[Places], pl.Series], encoder: Encoder
    ) -> None:
        """`texts_at` gives the texts of the state's posts at some positions."""
        self._encoder = encoder
        self._norms = lru_cache(64)(lambda end: Norms.of(state, texts_at, self._grief, end))

    @cached_property
    def _grief(self) -> Grief:
        return Grief(self._encoder)

    def signs(
        self, batch: TextBatch, vectors: NDArray[np.float16], ranked: Sequence[Sequence[Offer]]
    ) -> dict[str, Floats]:
        """Each has a value for each query. Its `ranked` offers are told whether they are alike."""
        norms = [self._norms(_rounded_down(cutoff)) for cutoff in batch.cutoffs.tolist()]
        means, usual, known, grief = map(np.array, zip(*norms, strict=True))
        asked, offers = Quantised.of(vectors), [offer for found in ranked for offer in found]
        queries = queries_of(offers)
        near = (_nearest(batch, asked, offers) - usual[queries]) / (1 - usual[queries])
        sure = _surest(batch, offers)
        spoken = _spoken_words(batch.tokens)
        has_keyword = sure >= np.where(spoken, _SURE, _SURE_EMOJI)[queries]
        facts = has_keyword.tolist(), (has_keyword | (near >= _ALIKE)).tolist()
        for offer, *found in zip(offers, *facts, strict=True):
            offer.has_keyword, offer.is_alike = found
        is_best = (places_in_runs(queries.astype(np.intp)) < _BEST) & (near > FAR / 2)

        def highest(values: ArrayLike, least: float) -> Floats:
            found = np.full(batch.size, least, float)
            np.maximum.at(found, queries[is_best], np.compress(is_best, values))
            return found

        words, rows = np.diff(batch.tokens.starts), run_numbers(batch.tokens.starts)
        found = [np.bincount(rows, counts > 0, batch.size) for counts in batch.token_counts.T]
        shares = (np.array(found) + _DOUBT * known.T) / (words + _DOUBT)
        known_words, known_pairs = (_log_odds(shares) - _log_odds(known.T)).clip(max=_MOST_KNOWN)
        return {
            "closeness": highest(near, 0),
            "keyword": highest(sure, 0),
            "centrality": ((asked.unit() * means).sum(axis=1) - usual) / (1 - usual),
            "known_words": known_words,
            "known_pairs": known_pairs,
            "length": np.log(words.clip(1, _MOST_WORDS)),
            "best_score": np.log(highest([offer.score for offer in offers], 0.01)),
            "spoken_words": floats(spoken),
            "is_begun": floats(_are_begun(batch.tokens, spoken)),
            "beyond_grief": self._grief.nearness(asked.unit()) - grief,
            "constant": np.ones(batch.size),
        }


def chances_of(signs: Mapping[str, Floats], weights: Mapping[str, float] = WEIGHTS) -> Floats:
    """That each query is on topic.

    Fitted weights alone would doubt a subject that has just come up, and trust common words.
    """
    closeness, keyword = signs["closeness"], signs["keyword"]
    log_odds = np.sum([weight * signs[name] for name, weight in weights.items()], axis=0)
    likeness = np.where(signs["is_begun"], 1, (closeness / _UNLIKE).clip(max=1))
    chances = likeness / (1 + np.exp(-log_odds.clip(-30, 30)))
    is_plain = (closeness >= _VERY_ALIKE) & (keyword >= _VERY_SURE)
    is_plain |= (signs["spoken_words"] == 0) & (keyword >= _SURE_EMOJI)
    return floats(np.where(is_plain, 1, chances) * (signs["beyond_grief"] <= 0))


def _spoken_words(tokens: Tokens) -> list[int]:
    """How many of each text's tokens are no mention, emoji or punctuation."""
    runs = pairwise(tokens.starts.tolist())
    return [sum(token[0].isalnum() for token in tokens.written[first:end]) for first, end in runs]


def _are_begun(tokens: Tokens, spoken: list[int]) -> list[bool]:
    """Whether each text is a few words that end no sentence."""
    return [
        LEAST_WORDS <= words <= _MOST_IF_BEGUN and tokens.written[end - 1] not in _FULL_STOPS
        for words, end in zip(spoken, tokens.starts[1:].tolist(), strict=True)
    ]


def _nearest(batch: TextBatch, asked: Quantised, offers: Sequence[Offer]) -> Floats:
    """Each offer's highest cosine with the newest posts that have it."""
    state, uses = batch.state, uses_of(batch, offers).padded(_THEIR_POSTS)
    posts = places(np.where(uses < 0, -1, state.uses.posts[uses]))
    return floats(state.vectors.cosines(asked, queries_of(offers), posts).max(axis=1))


def _surest(batch: TextBatch, offers: Sequence[Offer]) -> Floats:
    """For each offer, the highest share of a term's newest posts that have it, but for one."""
    uses, posts = batch.state.uses, batch.terms.posts.newest(_THEIR_POSTS)
    hashtags = places([offer.number for offer in offers])
    firsts = places(np.searchsorted(queries_of(offers), np.arange(batch.size + 1)))
    return _shares(
        posts.entries, posts.starts, posts.ends, batch.terms.starts,
        uses.starts, uses.hashtags, firsts, hashtags,
    )  # fmt: skip


@kernel
def _shares(
    entries: Places,
    starts: Places,
    ends: Places,
    terms: Places,
    uses: Places,
    used: Places,
    firsts: Places,
    hashtags: Places,
) -> Floats:
    surest, counts = np.zeros(len(hashtags), np.float32), np.zeros(len(hashtags), np.int32)
    for query in range(len(firsts) - 1):
        for term in range(terms[query], terms[query + 1]):
            for post in entries[starts[term] : ends[term]]:
                for use in range(uses[post], uses[post + 1]):
                    for offer in range(firsts[query], firsts[query + 1]):
                        counts[offer] += used[use] == hashtags[offer]
            for offer in range(firsts[query], firsts[query + 1]):
                share = (counts[offer] - 1) / (ends[term] - starts[term] + 1)
                surest[offer], counts[offer] = max(surest[offer], share), 0
    return surest


def _rounded_down(position: int) -> int:
    """To three bits, so that norms are seldom measured again, and no later post changes them."""
    spare = max(0, position.bit_length() - 3)
    return max(1, position >> spare << spare)


def _log_odds(shares: Floats) -> Floats:
    return floats(np.log(shares / (1 - shares)))
