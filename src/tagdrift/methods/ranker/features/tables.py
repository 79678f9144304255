"""From posts and terms to the hashtags that they speak for."""

from dataclasses import dataclass

import numpy as np

from tagdrift.methods.ranker.compiled import Floats, Places, enter, floats, kernel, leaderboard
from tagdrift.methods.ranker.state.inverted_index import Postings
from tagdrift.methods.ranker.state.uses import Uses


@dataclass(frozen=True)
class HashtagTable:
    """For each query, some hashtags, each with a few values. Any other hashtag has zeros."""

    hashtags: Places  # queries x hashtags
    values: Floats  # queries x hashtags x values

    def leaders(self, count: int, by: int = 0) -> Places:
        found, scores = leaderboard(len(self.hashtags), count)
        _leaders(self.hashtags, self.values, by, found, scores)
        return found

    def at(self, starts: Places, hashtags: Places) -> Floats:
        """A row for each value, and a column for each of the queries' runs of `hashtags`."""
        width = 1 + max(hashtags.max(initial=0), self.hashtags.max(initial=0))
        found = np.zeros((self.values.shape[2], len(hashtags)), np.float32)
        _join(self.hashtags, self.values, starts, hashtags, np.full(width, -1, np.int32), found)
        return found


def tally(uses: Uses, posts: Places, votes: list[Floats], is_bounded: bool = True) -> HashtagTable:
    """Sums each kind of vote of each row's posts by hashtag, bounding what an author weighs."""
    most = _most_uses(uses.starts, posts)
    table = empty_table(len(posts), most, len(votes))
    columns = np.full(uses.width, -1, np.int32)
    _tally(
        uses.starts, uses.hashtags, uses.weights, is_bounded,
        posts, floats(np.stack(votes)), columns, table.hashtags, table.values,
    )  # fmt: skip
    return table


def empty_table(queries: int, hashtags: int, values: int) -> HashtagTable:
    shape = queries, max(hashtags, 1)
    return HashtagTable(np.full(shape, -1, np.int32), np.zeros((*shape, values), np.float32))


def matches(
    postings: Postings, starts: Places, weights: Floats, scales: Floats, count: int, asked: Places
) -> tuple[Places, Floats, Floats]:
    """Each query has a run of terms. Their positive weights add up for the documents with them.

    Returns each query's best documents, their scores, and the scores of those that it `asked` for.
    """
    found, scores = leaderboard(len(asked), count)
    answers = np.zeros(asked.shape, np.float32)
    sums, touched = np.zeros(len(scales), np.float32), np.empty(len(scales) + 1, np.int32)
    _match(
        postings.entries, postings.starts, postings.ends, starts, weights, scales,
        sums, touched, found, scores, asked, answers,
    )  # fmt: skip
    return found, scores, answers


@kernel
def _most_uses(starts: Places, posts: Places) -> int:
    most = 0
    for row in range(len(posts)):
        total = 0
        for column in range(posts.shape[1]):
            if posts[row, column] >= 0:
                total += starts[posts[row, column] + 1] - starts[posts[row, column]]
        most = max(most, total)
    return most


@kernel
def _tally(
    starts: Places,
    hashtags: Places,
    weights: Floats,
    is_bounded: bool,
    posts: Places,
    votes: Floats,
    columns: Places,
    found: Places,
    values: Floats,
) -> None:
    for row in range(len(posts)):
        size = 0
        for voter in range(posts.shape[1]):
            post = posts[row, voter]
            if post < 0:
                continue
            for use in range(np.uint32(starts[post]), np.uint32(starts[post + 1])):
                hashtag, weight = (
                    np.uint32(hashtags[use]),
                    weights[use] if is_bounded else np.float32(1),
                )
                is_new = columns[hashtag] < 0
                column = np.uint32(size if is_new else columns[hashtag])
                columns[hashtag], found[row, column] = column, hashtag
                size += is_new
                for kind in range(len(votes)):
                    values[row, column, kind] += weight * votes[kind, row, voter]
        for taken in range(size):
            columns[found[row, taken]] = -1


@kernel
def _leaders(hashtags: Places, values: Floats, by: int, found: Places, scores: Floats) -> None:
    for row in range(len(hashtags)):
        for column in range(hashtags.shape[1]):
            if hashtags[row, column] < 0:
                break
            if values[row, column, by] > scores[row, -1]:
                enter(found, scores, row, np.int64(hashtags[row, column]), values[row, column, by])


@kernel
def _join(
    hashtags: Places, values: Floats, starts: Places, wanted: Places, pairs: Places, found: Floats
) -> None:
    for row in range(len(hashtags)):
        for pair in range(starts[row], starts[row + 1]):
            pairs[wanted[pair]] = pair
        for column in range(hashtags.shape[1]):
            if hashtags[row, column] < 0:
                break
            pair = pairs[hashtags[row, column]]
            if pair >= starts[row]:
                for kind in range(len(found)):
                    found[kind, pair] = values[row, column, kind]


@kernel
def _match(
    entries: Places,
    firsts: Places,
    ends: Places,
    starts: Places,
    weights: Floats,
    scales: Floats,
    sums: Floats,
    touched: Places,
    found: Places,
    scores: Floats,
    asked: Places,
    answers: Floats,
) -> None:
    for row in range(len(asked)):
        size = 0
        for term in range(starts[row], starts[row + 1]):
            weight = weights[term]
            for entry in range(ends[term] - 1, firsts[term] - 1, -1):
                having = np.uint32(entries[np.uint32(entry)])
                touched[np.uint32(size)], before = having, sums[having]
                size += before == 0
                sums[having] = before + weight
        for column in range(asked.shape[1]):
            if asked[row, column] >= 0:
                answers[row, column] = sums[asked[row, column]] * scales[asked[row, column]]
        least = scores[row, -1]
        for at in range(size):
            document = np.uint32(touched[at])
            score, sums[document] = sums[document] * scales[document], 0
            if score > least:
                enter(found, scores, row, np.int64(document), score)
                least = scores[row, -1]
