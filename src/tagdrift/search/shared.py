"""One search for many rankers."""

import numpy as np
from numpy.typing import NDArray

from tagdrift.search.neighbours import Neighbours, Search


class SharedSearch(Search):
    """Asked again for the same queries and no more neighbours, it cuts its last answer short."""

    _last: tuple[tuple[bytes, int], int, Neighbours] | None = None

    def nearest(self, queries: NDArray[np.float16], k: int) -> Neighbours:
        asked = queries.tobytes(), self._searched
        last = self._last  # read once, as another thread may change it
        if not (last and last[0] == asked and last[1] >= k):
            self._last = last = asked, k, super().nearest(queries, k)
        found = last[2]
        return Neighbours(found.posts[:, :k], found.distances[:, :k])
