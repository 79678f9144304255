"""Which columns name a post's author."""

import re

from tagdrift.sources.guessing import hints
from tagdrift.sources.guessing.choices import best
from tagdrift.sources.guessing.ids import is_inside
from tagdrift.sources.guessing.sample import MOST, SampledColumn, TableSample

_NAME = re.compile(r"^(?!(true|false|yes|no)$)(?!.*://)(?=.*[^\W\d_]).{1,60}$", re.IGNORECASE)
_HANDLE = re.compile(r"^@?(?=.*[^\W\d_])[\w.@-]{3,40}$")
_FULL_NAME = re.compile(r"^(?=.*[^\W\d_])[^\s/]{1,30}( [^\s/]{1,30}){0,3}$")
_NO_PLAIN_WORD = re.compile(r"[\d_@.]|[a-z][A-Z]")
_ACCOUNT = re.compile(r"^(\d+(\.0)?|did:\S+|[\w-]{4,80})$")
_MANY = 20


def author_columns(
    sample: TableSample, link: SampledColumn | None, taken: set[str]
) -> list[SampledColumn]:
    """The plausible ones. Of several that are named for the author, the first is as good as any."""
    free = [
        column
        for column in sample
        if column.name not in taken and column.first and not column.is_called(hints.OTHER)
    ]
    named = [
        column
        for column in free
        if (column.is_called(hints.PERSON) and column.is_called(hints.NAME) and not _is_id(column))
        or column.is_called(hints.HANDLE)
    ]
    named = [column for column in named if column.share(_NAME) >= MOST and not column.has_dates]
    if named:
        return best(named, _rank)[:1]
    handles = [column for column in free if column.share(_HANDLE) >= MOST]
    if linked := [column for column in handles if link and is_inside(column, link)]:
        return [column for column in linked if not _is_a_code(column)][:1]
    likely = best(filter(_looks_like_handles, handles), lambda c: c.share(re.compile("^@")))
    return likely or [c for c in free if c.words == "name" and c.share(_FULL_NAME) >= MOST]


def author_id_column(sample: TableSample, taken: set[str]) -> SampledColumn | None:
    found = (
        column
        for column in sample
        if column.name not in taken
        and column.is_called(hints.PERSON)
        and _is_id(column)
        and not any(map(column.is_called, (hints.OTHER, hints.HANDLE, hints.NOT_POSTED)))
        and column.share(_ACCOUNT) >= MOST
    )
    return next(found, None)


def _is_id(column: SampledColumn) -> bool:
    return bool(re.search(r"(^|[^a-z]|user|owner|author)(id|did|uid|pk)(_str)?$", column.words))


def _rank(column: SampledColumn) -> tuple[bool, bool]:
    return column.is_called(hints.HANDLE), column.share(_HANDLE) >= MOST


def _is_a_code(column: SampledColumn) -> bool:
    """One for each post, and all of a length."""
    return column.variety == 1 and len(set(map(len, column.first))) == 1


def _looks_like_handles(column: SampledColumn) -> bool:
    """Rather than a few categories, or places."""
    distinct = set(column.first)
    if len(distinct) < 3 or _is_a_code(column) or column.has_dates:
        return False
    if any(map(column.is_called, (hints.LABELS, hints.HASHTAGS, hints.ID, hints.KIND))):
        return False
    odd = sum(bool(_NO_PLAIN_WORD.search(handle)) for handle in distinct)
    are_many = len(distinct) >= _MANY or column.variety > 0.6
    return odd > len(distinct) / 2 or (are_many and (odd > 0 or column.share(str.islower) == 1))
