"""The loops that fill a query's `Tally`."""

import numpy as np

from tagdrift.methods.completion.matching import Codes
from tagdrift.methods.completion.table import (
    FIRST_ROW,
    UNMATCHED,
    Sign,
    Stored,
    Tally,
    row_of,
)
from tagdrift.methods.ranker.compiled import Floats, Places, kernel

_NEWEST = 768  # posts
_OWN_HALF_LIVES = 0.3, 3.0, 14.0, 90.0  # days
_GRAM, _GRAM_SLOTS = 4, 8_192


@kernel
def add_votes(
    table: Tally, stored: Stored, posts: Places, now: float, reach: float, column: int
) -> None:
    """Each post's vote is halved once it is `reach` days old. Padding may follow the posts."""
    rows, uses, hashtags = table.rows, stored.uses, stored.hashtags
    for post in posts:
        if post < 0:
            break
        for use in range(uses[post], uses[post + 1]):
            if rows[hashtags[use]] != UNMATCHED:
                row = row_of(rows, table.hashtags, hashtags[use])
                age = now - stored.clock[post]
                table.values[row, column] += stored.weights[use] * reach / (reach + age)


@kernel
def add_newest(table: Tally, stored: Stored, cutoff: int, peers: Places, kinship: Floats) -> None:
    """`peers` has uses, by anyone, of the author's hashtags. `kinship` is zeros, and stays so."""
    rows, uses, hashtags, authors = table.rows, stored.uses, stored.hashtags, stored.authors
    for use in peers:
        if use >= 0 and authors[stored.posts[use]] >= 0:
            kinship[authors[stored.posts[use]]] += 1
    for post in range(cutoff - 1, max(cutoff - _NEWEST, 0) - 1, -1):
        for use in range(uses[post], uses[post + 1]):
            if rows[hashtags[use]] != UNMATCHED:
                row = row_of(rows, table.hashtags, hashtags[use])
                vote = stored.weights[use] * 64 / (64 + cutoff - post)
                table.values[row, Sign.FRESH.value] += vote
                if authors[post] >= 0:
                    table.values[row, Sign.PEERS.value] += vote * np.sqrt(kinship[authors[post]])
    for use in peers:
        if use >= 0:
            kinship[authors[stored.posts[use]]] = 0


@kernel
def add_habits(table: Tally, stored: Stored, own: Places, now: float, wording: Floats) -> None:
    """`own` has the author's posts, newest first."""
    rows, uses, hashtags, values = table.rows, stored.uses, stored.hashtags, table.values
    for back, post in enumerate(own):
        if post < 0:
            break
        for use in range(uses[post], uses[post + 1]):
            if rows[hashtags[use]] != UNMATCHED:
                row = row_of(rows, table.hashtags, hashtags[use])
                for column, days in enumerate(_OWN_HALF_LIVES, Sign.OWN_HOURS.value):
                    values[row, column] += np.exp2(-min((now - stored.clock[post]) / days, 40))
                last, alike = Sign.OWN_LAST.value, Sign.OWN_ALIKE.value
                values[row, last] = max(values[row, last], 1 / (1 + back))
                values[row, alike] = max(values[row, alike], wording[post] * stored.per_term[post])


@kernel
def add_term(
    table: Tally, stored: Stored, posts: Places, weight: float, now: float, wording: Floats
) -> None:
    """`posts` have one of the text's terms, whose weight is added to their `wording`."""
    rows, uses, hashtags, values = table.rows, stored.uses, stored.hashtags, table.values
    together = np.zeros((len(values), 2), np.float32)
    ever = lately = 0.0
    for post in posts:
        freshness = 4 / (now - stored.clock[post] + 2) ** 2
        ever += stored.influence[post]
        lately += stored.influence[post] * freshness
        wording[post] += weight
        for use in range(uses[post], uses[post + 1]):
            if rows[hashtags[use]] != UNMATCHED:
                row = row_of(rows, table.hashtags, hashtags[use])
                together[row, 0] += stored.weights[use]
                together[row, 1] += stored.weights[use] * freshness
    for row in range(FIRST_ROW, table.hashtags[0]):
        count = together[row, 0]
        if count:
            values[row, Sign.MANY.value] += count / (ever + 3)
            values[row, Sign.SUREST.value] += (count / (ever + 1)) ** 3
            values[row, Sign.LATELY.value] += (together[row, 1] / (lately + 0.5)) ** 2
            values[row, Sign.COVERS.value] += weight


@kernel
def add_wording(table: Tally, stored: Stored, posts: Places, now: float, wording: Floats) -> None:
    """Each post counts once, since its `wording` is put back to zero."""
    rows, uses, hashtags, values = table.rows, stored.uses, stored.hashtags, table.values
    for post in posts:
        alike, wording[post] = wording[post] * stored.per_term[post], 0
        if not alike:
            continue
        age = now - stored.clock[post]
        for use in range(uses[post], uses[post + 1]):
            row = rows[hashtags[use]]
            if row != UNMATCHED:
                vote, closest = stored.weights[use] * alike**3, Sign.CLOSEST.value
                if alike > values[row, closest]:  # no weight is over 1, and a power is dear
                    nearness = alike * stored.weights[use] ** 0.2
                    values[row, closest] = max(values[row, closest], nearness)
                values[row, Sign.CLOSE.value] += vote
                values[row, Sign.CLOSE_LATELY.value] += vote / (1 + 2 * age)


@kernel
def add_letters(table: Tally, codes: Codes, starts: Places, text: Codes) -> None:
    """`codes` and `starts` are the hashtags' letters."""
    in_text = np.zeros(_GRAM_SLOTS, np.bool_)
    for at in range(len(text) - _GRAM + 1):
        in_text[_slot(text, at)] = True
    for row in range(FIRST_ROW, table.hashtags[0]):
        first, end = starts[table.hashtags[row]], starts[table.hashtags[row] + 1] - _GRAM + 1
        for at in range(first, end):
            table.values[row, Sign.LETTERS.value] += in_text[_slot(codes, at)] / (end - first + 1)


@kernel
def _slot(codes: Codes, at: int) -> int:
    mixed = np.int64(0)
    for letter in range(at, at + _GRAM):
        mixed = (mixed + np.int64(codes[letter])) * 0x2545F4914F6CDD1D
    return int(mixed >> 40) & _GRAM_SLOTS - 1
