"""Hashtags such as #Summit2020, which come back each year under that year's number."""

import numpy as np

from tagdrift.methods.ranker.features.group import Pairs
from tagdrift.methods.ranker.features.texts import YEAR, TextBatch

_USES = 15  # the newest, whose middle one says when its season was
_SEASON_DAYS = 60


def this_years_forms(batch: TextBatch, pairs: Pairs) -> dict[int, str]:
    """New names, by place, for the candidates whose season has come round again."""
    state = batch.state
    years = state.hashtags.years.take(pairs.hashtags, mode="clip") * (pairs.uses.counts > 0)
    if not len(dated := np.flatnonzero(years)):
        return {}
    newest = pairs.uses.newest(_USES)
    middle = newest.entries[(newest.starts[dated] + newest.ends[dated]) // 2]
    season = state.days[state.uses.posts[middle]]
    since = batch.days[pairs.queries[dated]] - season
    elapsed = np.rint(since / YEAR).astype(int)
    is_due = (elapsed > 0) & (np.abs(since - elapsed * YEAR) < _SEASON_DAYS)
    is_due &= np.abs(years[dated] - (1970 + season // YEAR)) <= 1  # so not #Agenda2030
    return {
        place: state.hashtags.names[pairs.hashtags[place]].replace(str(year), str(year + shift))
        for place, year, shift in zip(
            *(row[is_due].tolist() for row in (dated, years[dated], elapsed)), strict=True
        )
        if str(year) not in batch.texts[int(pairs.queries[place])]  # or it is about that year
    }
