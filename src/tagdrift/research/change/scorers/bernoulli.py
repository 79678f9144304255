"""Dynamic Bernoulli embeddings (Rudolph and Blei): the static model of all periods, and drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tagdrift.errors import UsageError
from tagdrift.research.change.sample import Scorer, TextSample
from tagdrift.research.change.scorers import word2vec
from tagdrift.research.change.scorers.word2vec import DIMENSIONS, NEGATIVES, WINDOW
from tagdrift.research.periods import Period, spaced, words_of
from tagdrift.trends.distances import Splits, Statistic, Statistics, Vectors, unit
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.ranking import Scores, permutation_scores, random_keys

_FEWEST_USES, _FEWEST_WORDS = 3, 10
_FREQUENT = 1e-3  # a word with a larger share of the text counts for less, as in word2vec
_BACKGROUND = 1_000


@dataclass(frozen=True)
class PooledCorpus:
    texts: pl.Series  # spaced, in a random order
    seed: int

    @classmethod
    def of(cls, periods: Sequence[Period], seed: int) -> "PooledCorpus":
        texts = pl.concat(period.spaced for period in periods).to_frame("text")
        shuffled = texts.sort(random_keys(texts["text"].to_list(), seed))["text"]
        return cls(shuffled.head(word2vec.MOST_TEXTS), seed)

    @cached_property
    def vocabulary(self) -> pl.DataFrame:
        """Each `word` and its `count`."""
        counts = words_of(self.texts).explode().drop_nulls().rename("word").value_counts()
        return counts.filter(pl.col("count") >= _FEWEST_USES).sort("word")

    def fit(self) -> Vectors:
        """Each word's own vector, and its vector as context.

        CBOW that sums its context has the same likelihood, and gensim's is far quicker than torch.
        """
        if self.vocabulary.height < _FEWEST_WORDS:
            raise UsageError(
                f"Only {self.vocabulary.height} words are used {_FEWEST_USES} times or more.",
                "Give more text, or take a method on contextual vectors.",
            )
        kind = {"cbow_mean": 0, "negative": NEGATIVES, "sample": _FREQUENT, "alpha": 0.05}
        model = word2vec.train(self.texts, DIMENSIONS, self.seed, min_count=_FEWEST_USES, **kind)
        rows = [model.wv.key_to_index[word] for word in self.vocabulary["word"]]
        return np.stack([model.syn1neg[rows], model.wv.vectors[rows]])


class StaticEmbeddings:
    """Every period shares these context vectors."""

    def __init__(self, corpus: PooledCorpus, fitted: Vectors) -> None:
        self.vocabulary, (vectors, as_context) = corpus.vocabulary, fitted
        counts = self.vocabulary["count"].to_numpy()
        ratio = _FREQUENT * counts.sum() / counts
        kept = np.minimum(np.sqrt(ratio) + ratio, 1).astype(np.float32)
        self._as_context = as_context * kept[:, None]
        self._mean = vectors.mean(axis=0)
        self._vectors = unit(vectors - self._mean)
        self._rows = {word: row for row, word in enumerate(self.vocabulary["word"])}
        # Places drawn at random from all periods, which stand for those where a word is not.
        random = np.random.default_rng(corpus.seed)
        texts = corpus.texts.filter(corpus.texts != "  ")
        drawn = words_of(texts[random.integers(len(texts), size=_BACKGROUND)]).to_list()
        places = ((words, int(random.integers(len(words)))) for words in drawn)
        self.background = np.array([self._sum(words[:at], words[at + 1 :]) for words, at in places])

    def contexts(self, usages: pl.DataFrame) -> Vectors:
        """The sum of the vectors around each usage."""
        text = pl.col("text").str
        sides = usages.select(before=text.head("start"), after=text.slice("end"))
        pairs = zip(*(words_of(spaced(side)).to_list() for side in sides), strict=True)
        return np.array([self._sum(*pair) for pair in pairs], np.float32).reshape(-1, DIMENSIONS)

    def similarities(self, vector: Vectors, rows: pl.Series) -> Vectors:
        """Its cosine with the static vectors of some rows of the vocabulary."""
        return self._vectors[rows.to_numpy()] @ unit(vector - self._mean)  # type: ignore[no-any-return]

    def _sum(self, before: list[str], after: list[str]) -> Vectors:
        around = (*before[-WINDOW:], *after[:WINDOW])
        rows = [self._rows[word] for word in around if word in self._rows]
        return self._as_context[rows].sum(axis=0)  # type: ignore[no-any-return]


class BernoulliDrift(Scorer):
    """The squared length of an embedding's one step."""

    def model(self, options: ChangeOptions) -> str:
        return "Bernoulli embeddings"

    def __call__(self, sample: TextSample) -> Scores:
        from tagdrift.research.change.scorers.random_walk import RandomWalk

        corpus = PooledCorpus.of(sample.periods, sample.options.seed)
        embeddings = StaticEmbeddings(corpus, corpus.fit())

        def measure(word: str) -> Statistic:
            contexts = embeddings.contexts(sample.usages[sample.rows[word]])
            halves = np.full(2, len(contexts) // 2)
            walk = RandomWalk(contexts, embeddings.background, halves, sample.options.step)

            def drift(splits: Splits) -> Statistics:
                steps = np.diff(walk.paths(splits.argsort(axis=1, kind="stable")), axis=1)
                return np.square(steps).sum(axis=(1, 2), dtype=np.float64)  # type: ignore[no-any-return]

            return drift

        return permutation_scores(sample, measure)
