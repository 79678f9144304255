"""How well a ranking agrees with people's judgements."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tagdrift.errors import UsageError
from tagdrift.evaluation.bootstrap import RESAMPLES, Resampled
from tagdrift.evaluation.estimates import Estimate
from tagdrift.research.periods import untagged

_FEWEST_WORDS = 3


@dataclass(frozen=True)
class Agreement:
    words: int  # that have both a score and a judgement
    unscored: int  # judged words that have no score
    rho: Estimate | None  # None if either side is constant
    accuracy: float | None  # of calling a word changed if it scores above the mean
    majority: float | None  # the accuracy of giving every word the commoner label

    def __str__(self) -> str:
        parts = [f"Against the gold, on {self.words} words:"]
        if self.rho:
            parts.append("rho {:.3f} (95% interval {:.3f} to {:.3f}).".format(*self.rho))
        if self.accuracy is not None:
            parts.append(f"Binary accuracy {self.accuracy:.3f} (majority {self.majority:.3f}).")
        return " ".join([*parts, *[f"{self.unscored} more have no score."] * bool(self.unscored)])


def agreement(ranking: pl.DataFrame, gold: pl.DataFrame) -> Agreement:
    """`gold` has `word`, `graded` and `binary`, either of which may be null."""
    scored = ranking.drop_nulls("score").select(pl.col("word").str.to_lowercase(), "score").rows()
    scores = {untagged(word): score for word, score in scored} | dict(scored)
    judged = gold["word"].str.to_lowercase()
    found = [scores.get(word, scores.get(untagged(word))) for word in judged]
    both = gold.with_columns(score=pl.Series(found, dtype=pl.Float64)).drop_nulls("score")
    if both.height < _FEWEST_WORDS:
        raise UsageError(
            f"Only {both.height} of the {gold.height} gold words have a score.",
            "Check that they are spelt as the ranked words are.",
        )
    guess, label = pl.col("score") > pl.col("score").mean(), pl.col("binary")
    accuracy, changed = both.select((guess == label).mean(), label.mean()).row(0)
    majority = None if changed is None else max(changed, 1 - changed)
    pairs = both.select("score", "graded").drop_nulls()
    return Agreement(both.height, gold.height - both.height, _rho(pairs), accuracy, majority)


def _rho(pairs: pl.DataFrame) -> Estimate | None:
    """Spearman's, with an interval from resampling the words."""
    from scipy.stats import rankdata

    if min(column.n_unique() for column in pairs) < 2:
        return None
    size = pairs.height
    resampled = np.random.default_rng(0).integers(size, size=(RESAMPLES, size))
    words = np.vstack([np.arange(size), resampled])
    first, second = rankdata(pairs.to_numpy().T[:, words], axis=2) - (size + 1) / 2
    norms = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    rho = np.vecdot(first, second)[norms > 0] / norms[norms > 0]
    return Resampled(float(rho[0]), rho[1:]).estimate
