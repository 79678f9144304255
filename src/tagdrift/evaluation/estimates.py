"""Figures with their intervals. Manifests hold them, so this imports no data library."""

from typing import NamedTuple


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """Of a difference: 0 unless the whole interval lies on one side of zero."""
        return int(self.low > 0) - int(self.high < 0)


class Gain(NamedTuple):
    """Of a model that was adapted, in perplexity."""

    texts: int
    before: float
    after: float
    change: Estimate  # as a share of `before`: below 0 is better
