"""The vectors of live posts, which are made here only if no one has made them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.encoders.interface import Encoder
from tagdrift.methods.interface import History
from tagdrift.serving.shared_lock import SharedLock

Halves = NDArray[np.float16]


def vectors_of(
    posts: pl.DataFrame, encoder: Encoder, held: History | None, lock: SharedLock
) -> Halves:
    """Those saved in the spool, or else those that are `held` for the same texts, or new ones."""
    vectors = np.empty((posts.height, encoder.dimension), np.float16)
    is_known = (
        (posts["encoder"] == encoder.pin.fingerprint).fill_null(False).to_numpy(writable=True)
    )
    saved = posts["vector"].filter(is_known).explode().drop_nulls().to_numpy()
    vectors[is_known] = saved.reshape(-1, encoder.dimension)
    if held and not is_known.all():  # a run has taken them from the spool, and not built them yet
        wanted = posts.select("text").with_row_index("row").filter(~is_known)
        pairs = wanted.join(held.posts.select("text").with_row_index("post"), on="text")
        for some in pairs.unique("row").sort("post").iter_slices():
            places = some["post"].to_numpy().astype(np.intp)
            with lock.reading():  # its search may be growing
                vectors[some["row"]] = held.search.vectors(places)
        is_known[pairs["row"]] = True
    if not is_known.all():
        vectors[~is_known] = encoder.encode(posts["text"].filter(~is_known).to_list())
    return vectors
