"""The likeliest path of one word's vector through the periods.

With the context vectors held, each word is a convex problem of its own. So only the words asked
for are fitted, to convergence, and again for any number of shuffles at once.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import softplus

from tagdrift.research.change.scorers.word2vec import NEGATIVES
from tagdrift.trends.distances import Vectors

_SPREAD = 1.0  # the prior's standard deviation, of the vector itself
_NEWTON_STEPS, _MOST_ITERATIONS = 15, 40


class RandomWalk:
    """`sizes` counts each period's usages, and `step` is the prior's deviation between two."""

    def __init__(
        self, contexts: Vectors, background: Vectors, sizes: NDArray[np.int_], step: float
    ) -> None:
        self._contexts, self._background = map(torch.from_numpy, (contexts, background))
        self._sizes, self._step = torch.tensor(sizes), step
        self._is_real = torch.arange(int(sizes.max())) < self._sizes[:, None]
        self._centre, curvature = self._pooled()
        # The loss is nearly a sphere in these coordinates, which saves most of the iterations.
        strengths, self._axes = torch.linalg.eigh(curvature)
        prior = self._deviations(torch.eye(len(sizes), dtype=torch.float64))
        precision = prior.T @ prior + strengths[:, None, None] * torch.diag(self._sizes)
        self._whiten = torch.linalg.cholesky(precision).inverse().float()

    def paths(self, orders: NDArray[np.intp]) -> Vectors:
        """A vector for each period, in each order in which the usages are dealt to them."""
        usages = self._contexts.new_zeros(len(orders), *self._is_real.shape, len(self._centre))
        usages[:, self._is_real] = self._contexts[torch.from_numpy(orders)]
        free = torch.zeros(len(self._centre), len(orders), len(self._sizes), requires_grad=True)
        optimizer = torch.optim.LBFGS(
            [free], max_iter=_MOST_ITERATIONS, tolerance_grad=1e-3, line_search_fn="strong_wolfe"
        )

        def path() -> Tensor:
            offsets: Tensor = (free @ self._whiten).permute(1, 2, 0) @ self._axes.T.float()
            return self._centre + offsets

        def measure() -> Tensor:
            optimizer.zero_grad()
            loss = self._loss(path(), usages)
            torch.autograd.backward(loss)
            return loss.detach()

        optimizer.step(measure)  # type: ignore[no-untyped-call]
        return path().detach().numpy()

    def _loss(self, path: Tensor, usages: Tensor) -> Tensor:
        """Less the logarithms of the likelihood and the prior."""
        present = softplus(-(usages @ path[..., None]).squeeze(-1)) * self._is_real
        absent = softplus(path @ self._background.T).mean(-1) * NEGATIVES * self._sizes
        terms = present, absent, self._deviations(path).square() / 2
        return torch.stack([term.sum(-1).sum(dtype=torch.float64) for term in terms]).sum()

    def _deviations(self, path: Tensor) -> Tensor:
        """The prior holds the path's mean near zero. Holding its start would make it drift."""
        mean = path.mean(dim=-2, keepdim=True)
        return torch.cat([mean / _SPREAD, path.diff(dim=-2) / self._step], dim=-2)

    def _pooled(self) -> tuple[Tensor, Tensor]:
        """The vector that fits all periods alike, and the curvature that one usage gives there."""
        usages, others = len(self._contexts), len(self._background)
        places = torch.cat([self._contexts, self._background]).double()
        is_usage = torch.arange(len(places)) < usages
        weights = torch.where(is_usage, 1, NEGATIVES * usages / others)
        vector, prior = torch.zeros_like(places[0]), torch.eye(places.shape[1]) / _SPREAD**2
        for _ in range(_NEWTON_STEPS):
            chances = torch.sigmoid(places @ vector)
            slope = (weights * (chances - is_usage.double())) @ places + vector / _SPREAD**2
            curvature = places.T * (weights * chances * (1 - chances)) @ places
            vector -= torch.linalg.solve(curvature + prior, slope)
        return vector.float(), curvature / usages
