"""One search for many rankers."""

import numpy as np
from numpy.typing import NDArray

from tagdrift.search.neighbours import Neighbours, Search


class SharedSearch(Search):
    """Asked again for the same queries and no more neighbours, it cuts its last answer short."""

    _last: tuple[tuple[bytes, int], int, Neighbours] | None = None

    def nearest(self, queries: NDArray[np.float16], k: int) -> Neighbours:
        asked = queries.tobytes(), self._searched
        if not (self._last and self._last[0] == asked and self._last[1] >= k):
            self._last = asked, k, super().nearest(queries, k)
        found = self._last[2]
        return Neighbours(found.posts[:, :k], found.distances[:, :k])
