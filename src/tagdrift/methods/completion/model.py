"""A small network that gives each match the chance that it is the one meant.

Its features are counts and shares, so one set of weights serves every workspace from its first
post. `python -m benchmarks completion_weights` makes them.
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.completion.candidates import SHORTLIST, Shortlists
from tagdrift.methods.interface import places_in_runs
from tagdrift.methods.ranker.compiled import Floats, Places, floats
from tagdrift.methods.ranker.year_forms import this_years_forms

WEIGHTS = files(__package__) / "weights.toml"


@dataclass(frozen=True)
class CompletionModel:
    feature_names: list[str]
    scales: Floats  # a feature enters as the inverse hyperbolic sine of its ratio to this
    hidden: Floats  # units x features
    biases: Floats
    output: Floats  # the last is the bias

    @classmethod
    def parse(cls, toml: str) -> Self:
        read = tomllib.loads(toml)
        rows = floats([*read["features"].values()])
        scales, hidden = rows[:, :1], floats(rows[:, 1:].T)
        return cls(
            [*read["features"]], scales, hidden, *map(floats, (read["biases"], read["output"]))
        )

    def probabilities(self, matches: Shortlists, priors: Floats | float = 1) -> Floats:
        """A query's add up to less than 1: it may mean a hashtag that no post has had."""
        features, queries = matches.features(), matches.pairs.queries
        table = np.array([features[name] for name in self.feature_names], np.float32)
        units = self.hidden @ np.arcsinh(table / self.scales) + self.biases[:, None]
        odds = np.exp(self.output[:-1] @ np.maximum(units, 0) + self.output[-1], dtype=float)
        odds = _with_late_ones_last(odds * priors, queries)
        return floats(odds / (1 + np.bincount(queries, odds))[queries])


def _with_late_ones_last(odds: NDArray[np.float64], queries: Places) -> NDArray[np.float64]:
    """Matches that only a long list reaches go after the others, so that its head is the same."""
    is_late = places_in_runs(queries.astype(np.intp)) >= SHORTLIST
    for query in np.unique(queries[is_late]):
        early, late = (queries == query) & ~is_late, (queries == query) & is_late
        odds[late] *= min(1, 0.99 * odds[early].min() / odds[late].max())
    return odds


@cache
def shipped_model() -> CompletionModel:
    return CompletionModel.parse(WEIGHTS.read_text())


def best_of(
    matches: Shortlists, priors: Floats | float = 1
) -> tuple[NDArray[np.intp], list[str], Floats]:
    """The places of each query's best among the matches, their names and their scores."""
    pairs, scores = matches.pairs, shipped_model().probabilities(matches, priors)
    best = np.lexsort((pairs.hashtags, -scores, pairs.queries))
    best = best[places_in_runs(pairs.queries.astype(np.intp)) < matches.tops[pairs.queries]]
    known, renamed = matches.batch.state.hashtags.names, this_years_forms(matches.batch, pairs)
    named = zip(best.tolist(), pairs.hashtags[best].tolist(), strict=True)
    return best, [renamed.get(place, known[hashtag]) for place, hashtag in named], scores[best]
