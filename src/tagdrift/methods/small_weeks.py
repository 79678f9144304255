"""Which weeks are too small to count as weeks: a few mis-dated posts, or a week just begun."""

from collections.abc import Container, Iterable, Iterator, Mapping
from statistics import median
from typing import TypeVar

Key = TypeVar("Key")

_SHARE = 0.05
_WEEKS_COMPARED = 8
# A corpus has shrunk for good after eight small weeks of typically more posts than strays have,
# or after so many of any size that they must not go on swelling its window.
_MOST_STRAYS, _LONGEST_RUN = 20, 104
_SURELY_BEGUN = 150  # after a week of so many posts, growth makes no earlier week small


def small_weeks(sizes: Mapping[Key, int]) -> dict[Key, Key]:
    """From each week's posts, oldest first: the small weeks, each with the week that shows it so.

    That is the week itself, if it is far smaller than the full weeks before it. Strays that come
    before the corpus have no such weeks, and are shown up by the first that dwarfs them.
    """

    def usual(weeks: list[Key]) -> float:
        return median(sizes[week] for week in weeks[-_WEEKS_COMPARED:])

    small: dict[Key, Key] = {}
    full: list[Key] = []
    run: list[Key] = []  # the small weeks since the last full one
    is_opening = True
    for week, posts in sizes.items():
        if len(run) >= _LONGEST_RUN or (len(run) >= _WEEKS_COMPARED and usual(run) > _MOST_STRAYS):
            full, run = run, []
        if full and posts < _SHARE * usual(full):
            small[week] = week
            run.append(week)
            continue
        if is_opening:
            dwarfed = {earlier: week for earlier in full if sizes[earlier] < _SHARE * posts}
            small, full = dwarfed | small, [earlier for earlier in full if earlier not in dwarfed]
            is_opening = posts < _SURELY_BEGUN
        full.append(week)
        run = []
    return small


def up_to(count: int, weeks: Iterable[Key], small: Container[Key]) -> Iterator[Key]:
    """The first `count` full weeks, and the small ones on the way to them."""
    for week in weeks:
        yield week
        count -= week not in small
        if not count:
            return
