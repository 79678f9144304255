"""The known hashtags that have some typed letters."""

import numpy as np
from numpy.typing import NDArray

from tagdrift.methods.ranker.compiled import Places, kernel, places
from tagdrift.methods.ranker.state.hashtags import Hashtags
from tagdrift.methods.ranker.state.tokens import Letters

Codes = NDArray[np.uint32]


def starting_with(hashtags: Hashtags, typed: Codes, known: int) -> Places:
    """Among the first `known`, oldest first."""
    return _having(hashtags.letters.codes, hashtags.letters.starts, _all(known), typed, 0, 0)


def having_inside(hashtags: Hashtags, typed: Codes, known: int) -> Places:
    """The same for those that have the letters further on."""
    _, grams = Letters(typed, places([0, len(typed)])).grams()
    among = hashtags.by_gram[grams[:1]].before(known).flat()[1] if len(grams) else _all(known)
    return _having(hashtags.letters.codes, hashtags.letters.starts, among, typed, 1, 2**30)


def _all(known: int) -> Places:
    return np.arange(known, dtype=np.int32)


@kernel
def _having(
    codes: Codes, starts: Places, among: Places, typed: Codes, earliest: int, latest: int
) -> Places:
    found, count = np.empty(len(among), np.int32), 0
    for hashtag in among:
        start = starts[hashtag]
        for at in range(earliest, min(latest, starts[hashtag + 1] - start - len(typed)) + 1):
            same = 0
            while same < len(typed) and codes[start + at + same] == typed[same]:
                same += 1
            if same == len(typed):
                found[count] = hashtag
                count += 1
                break
    return found[:count]
