"""What a model may be told of a text, besides its words."""

from typing import NamedTuple

EARLIER, LATER = 0, 1
UNDATED = 2  # while the model is asked to guess the period


class Provenance(NamedTuple):
    period: int = LATER
    author: str | None = None
