"""Gathering the hashtags worth scoring for each post, each described by its evidence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.interface import Queries
from tagdrift.methods.ranker.features import PIECES
from tagdrift.methods.ranker.features.batch import Batch
from tagdrift.methods.ranker.features.state import Past
from tagdrift.search.threads import side_by_side

Result = TypeVar("Result")

_POSTS_AT_ONCE = 256

Descriptions = NDArray[np.float32]  # a row for each candidate, and a column for each signal


@dataclass(frozen=True)
class Candidates:
    pairs: pl.DataFrame  # query, hashtag
    evidence: Descriptions
    signals: list[str]  # its columns, as piece.signal


class Describer:
    def __init__(self, past: Past, pieces: Sequence[str], neighbours: int) -> None:
        self._past, self._neighbours = past, neighbours
        readers = side_by_side(lambda name: PIECES[name](past), pieces)
        self._readers = dict(zip(pieces, readers, strict=True))

    def describe(self, queries: Queries, use: Callable[[Candidates], Result]) -> list[Result]:
        """What `use` makes of each batch, so that few batches' evidence is held at once."""
        firsts = range(0, len(queries), _POSTS_AT_ONCE)
        return side_by_side(lambda first: use(self._describe(queries, first)), firsts)

    def _describe(self, queries: Queries, first: int) -> Candidates:
        past = self._past
        batch = Batch(past, queries[first : first + _POSTS_AT_ONCE], self._neighbours)
        signals = {
            f"{piece}.{name}": signal
            for piece, read in self._readers.items()
            for name, signal in read(batch).items()
        }
        nominees = np.hstack([each.nominees for each in signals.values() if each.nominees])
        post, column = np.divmod(np.unique(nominees[0] * past.width + nominees[1]), past.width)
        evidence = np.empty((len(post), len(signals)), dtype=np.float32)
        for place, signal in enumerate(signals.values() if len(post) else ()):
            evidence[:, place] = signal.at(post, column)
        hashtags = past.names.gather(column.clip(max=len(past.names) - 1))
        if batch.invented:
            new = np.flatnonzero(column >= len(past.names))
            hashtags.scatter(new, [batch.invented[cell] for cell in sorted(batch.invented)])
        pairs = pl.DataFrame({"query": (post + first).astype(np.uint32), "hashtag": hashtags})
        return Candidates(pairs, evidence, list(signals))
