"""The drift of a dynamic Bernoulli embedding: the squared length of its one step."""

from collections.abc import Callable

import numpy as np

from tagdrift.research.change.bernoulli.space import Corpus, Space
from tagdrift.trends.options import ChangeOptions
from tagdrift.trends.sample import Sample
from tagdrift.trends.scorer import Scorer, Scores, against_shuffles
from tagdrift.trends.significance import Figures, Splits


class Drift(Scorer):
    def model(self, options: ChangeOptions) -> str:
        return "Bernoulli embeddings"

    def __call__(self, sample: Sample) -> Scores:
        from tagdrift.research.change.bernoulli.walk import Walk

        corpus = Corpus.of(sample.periods, sample.options.seed)
        space = Space(corpus, corpus.fit())

        def measure(word: str) -> Callable[[Splits], Figures]:
            contexts = space.contexts(sample.usages[sample.rows[word]])
            halves = np.full(2, len(contexts) // 2)
            walk = Walk(contexts, space.background, halves, sample.options.step)

            def drift(splits: Splits) -> Figures:
                steps = np.diff(walk.paths(splits.argsort(axis=1, kind="stable")), axis=1)
                return np.square(steps).sum(axis=(1, 2), dtype=np.float64)  # type: ignore[no-any-return]

            return drift

        return against_shuffles(sample, measure)
