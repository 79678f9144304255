"""The periods of trends, and how far they look. What is stale is known from these alone."""

from collections.abc import Sequence
from typing import Literal

from tagdrift.weeks import Week

By = Literal["week", "day"]

DAYS_IN: dict[By, int] = {"week": 7, "day": 1}
USUAL_DAYS = 28  # a period is compared with so many before it
MEMORY_WEEKS = 56  # a hashtag is new unless they have it, so that a yearly one is back
MOST_TOGETHER = 30  # a post with more hashtags joins no pair: they would grow with the square


def with_vectors(past: Sequence[Week], by: By) -> Sequence[Week]:
    """The weeks that a hashtag's usual subject is taken from, with some to spare for small ones."""
    return past[-2 * USUAL_DAYS // DAYS_IN[by] :]
