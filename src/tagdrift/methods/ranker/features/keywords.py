"""Hashtags that go with single words or word pairs of a post."""

import numpy as np

from tagdrift.methods.ranker.compiled import Days, Floats, Places, kernel
from tagdrift.methods.ranker.features.batch import QueryBatch
from tagdrift.methods.ranker.features.group import Evidence, Features, Pairs
from tagdrift.methods.ranker.features.tables import empty_table

_POSTS_OF_A_TERM = 48  # the newest
_HASHTAGS = 384  # that a query's terms may speak for
_NEGLIGIBLE = 0.04  # lower chances are most of the work, and change nothing


def keywords(batch: QueryBatch) -> Evidence:
    """Words or word pairs of the post have mostly come with the hashtag, ever or lately."""
    state, posts = batch.state, batch.terms.posts.newest(_POSTS_OF_A_TERM)
    table, known = empty_table(batch.size, _HASHTAGS, 3), len(state.hashtags)
    together, touched = np.zeros((known, 2), np.float32), np.empty(known + 1, np.int32)
    columns = np.full(known, -1, np.int32)
    _count(
        posts.entries, posts.starts, posts.ends, batch.terms.starts, batch.now,
        state.clock, state.influence, state.uses.starts, state.uses.hashtags, state.uses.weights,
        together, touched, columns, table.hashtags, table.values,
    )  # fmt: skip

    def describe(pairs: Pairs) -> Features:
        many, surest, lately = pairs.values(table)
        return {
            "many": many,
            "surest": surest,
            "lately": lately,
            "many_lead": pairs.relative(many),
            "surest_lead": pairs.relative(surest),
            "lately_lead": pairs.relative(lately),
        }

    return Evidence([table.leaders(6, by) for by in range(3)], describe)


@kernel
def _count(
    entries: Places,
    firsts: Places,
    ends: Places,
    terms: Places,
    now: Days,
    clock: Days,
    influence: Floats,
    uses: Places,
    hashtags: Places,
    weights: Floats,
    together: Floats,
    touched: Places,
    columns: Places,
    found: Places,
    values: Floats,
) -> None:
    """Sums powers of each hashtag's chance given a term: one sure term outweighs vague ones."""
    for row in range(len(found)):
        width = 0
        for term in range(terms[row], terms[row + 1]):
            size, ever, lately = 0, np.float32(0), np.float32(0)
            for entry in range(np.uint32(firsts[term]), np.uint32(ends[term])):
                post = np.uint32(entries[entry])
                age = np.float32(now[row] - clock[post] + 4)
                freshness = np.float32(16) / (age * age)
                ever += influence[post]
                lately += influence[post] * freshness
                for use in range(np.uint32(uses[post]), np.uint32(uses[post + np.uint32(1)])):
                    used, weight = np.uint32(hashtags[use]), weights[use]
                    touched[np.uint32(size)] = used
                    size += together[used, 0] == 0
                    together[used, 0] += weight
                    together[used, 1] += weight * freshness
            least, least_fresh = _NEGLIGIBLE * (ever + 3), 2 * _NEGLIGIBLE * (lately + 0.5)
            for at in range(size):
                hashtag = np.uint32(touched[at])
                count, fresh = together[hashtag, 0], together[hashtag, 1]
                together[hashtag, 0] = together[hashtag, 1] = 0
                if (count < least) & (fresh < least_fresh):
                    continue
                if columns[hashtag] < 0:
                    if width == found.shape[1]:
                        continue
                    columns[hashtag], found[row, width] = width, hashtag
                    width += 1
                values[row, columns[hashtag], 0] += count / (ever + 3)
                values[row, columns[hashtag], 1] += (count / (ever + 1)) ** 4
                values[row, columns[hashtag], 2] += (fresh / (lately + 0.5)) ** 2
        for column in range(width):
            columns[found[row, column]] = -1
