"""Which column holds a post's own id, if any does."""

import re

from tagdrift.sources.guessing import hints
from tagdrift.sources.guessing.sample import MOST, SampledColumn, TableSample
from tagdrift.sources.layouts.registry import PLATFORMS

_POST = re.compile("|".join(f"(?:{platform.post})" for platform in PLATFORMS))
_LINK = re.compile(r"^(\w+://|[\w.]+\.[a-z]+/)\S+$")
_LONG_NUMBER = re.compile(r"""^['="x]{0,2}\d{11,}(_\d+)?"?$""")
# A long id as a spreadsheet shows it: in groups of three, or rounded.
_FORMATTED = re.compile(r"^(\d{1,3}([,.'\s]\d{3}){3,}|\d{11,}[.,]0+|\d[.,]\d+[eE]\+1[78])$")
# What a spreadsheet, a collector or a database numbers its own rows with.
_SURROGATE = re.compile(r"^(\d{1,10}(\.0)?|(ObjectId\(.?)?[0-9a-f]{24}(.?\))?)$")
_CODE = re.compile(r"^(?=\D*\d)[\w-]{4,40}$")
_SNOWFLAKE_OR_LINK = re.compile(r"[0-9]{15}|[0-9][eE]\+|/")
_COUNTED = re.compile(r"(?<![0-9])[12]?[0-9]{9,10}(?![0-9])")  # X's, until November 2010
_NAMES_AN_ACCOUNT = re.compile(r"/@|\.com/(?!i/)\w+/status")
_NOT_THE_POSTS = (hints.PERSON, hints.OTHER)


def own_link(
    sample: TableSample, text: SampledColumn, usual: SampledColumn | None
) -> SampledColumn | None:
    """Of links to the posts themselves, rather than to what they share."""
    links = [
        column
        for column in sample
        if has_post_links(column)
        and not column.is_called(hints.OF_ANOTHER_POST)
        and (column is usual or not _is_shared(column, sample))
        and _tells_apart(column, text)
    ]
    # Beside another, a column that is only called "link" has the post's photo or video.
    return min(links, key=lambda c: (c.words == "link", c is not usual), default=None)


def id_column(
    sample: TableSample,
    text: SampledColumn,
    usual: SampledColumn | None,
    link: SampledColumn | None,
    taken: set[str],
) -> SampledColumn | None:
    """A usual name holds, unless it only numbers the rows and another is clearly the post's."""
    if usual and not sample.rows:
        return usual
    if usual and usual.first and usual.share(_SURROGATE) < MOST and _tells_apart(usual, text):
        return usual
    others = [
        column
        for column in sample
        if column is not usual
        and column.name not in taken
        and column.first
        and not any(map(column.is_called, _NOT_THE_POSTS))
        and _may_be_ids(column)
        and _tells_apart(column, text)
    ]
    long = (c for c in others if c.is_called(hints.ID) and is_long(c))
    if usual and usual.first:
        if (link and is_inside(usual, link)) or usual.share(re.compile(r"[eE]\+")):
            return usual
        if link and (_is_vouched_for(link, sample) or _is_plain(link, sample)):
            return link
        return next((column for column in long if column.is_called(hints.POSTS_ID)), usual)
    named = (column for column in others if column.is_called(hints.ID))
    return next(long, None) or link or next(named, None) or next(iter(others), None)


def is_inside(part: SampledColumn, link: SampledColumn) -> bool:
    pairs = [(cell, url) for cell, url in zip(part.cells, link.cells, strict=True) if cell and url]
    found = (cell.lower().lstrip("@") in re.split("[/@?=]", url.lower()) for cell, url in pairs)
    return sum(found) >= MOST * len(pairs) > 0


def stays_the_id(
    sample: TableSample,
    url: SampledColumn,
    text: SampledColumn,
    link: SampledColumn | None,
    found: SampledColumn | None,
) -> bool:
    """Whether a column of links with a usual name is the id, in a table with no usual id.

    On a site of no known shape they may be shared articles, however few repeat so far.
    """
    has_better = link or (found and is_long(found) and not is_inside(found, url))
    is_own = url.share(_POST) >= MOST or _is_vouched_for(url, sample)
    return url is link or (is_own and _tells_apart(url, text, 1) and not has_better)


def may_be_looked_up(column: SampledColumn, is_alone: bool) -> bool:
    """Whether it holds ids of posts, and not numbers of orders, phones or accounts."""
    is_named = column.is_called(hints.POSTS_ID) or "tweet" in column.words
    if not is_named and re.search(r"[a-z]_ids?$", column.words):
        return column.share(_POST) > 0
    if not column.first or column.share(_SNOWFLAKE_OR_LINK):
        return True
    has_no_name = column.words.startswith("column_")
    return (is_named or is_alone or has_no_name) and column.share(_COUNTED) > 0


def has_post_links(column: SampledColumn) -> bool:
    return column.share(_LINK) >= MOST and column.share(_POST) >= MOST


def _people(sample: TableSample) -> list[SampledColumn]:
    return [c for c in sample if c.is_called(hints.PERSON) and not c.is_called(hints.OTHER)]


def _names_the_author(link: SampledColumn, sample: TableSample) -> bool:
    return any(is_inside(person, link) for person in _people(sample))


def _names_another(link: SampledColumn, sample: TableSample) -> bool:
    has_accounts = link.share(_NAMES_AN_ACCOUNT) >= MOST and bool(_people(sample))
    return has_accounts and not _names_the_author(link, sample)


def _is_vouched_for(link: SampledColumn, sample: TableSample) -> bool:
    return link.is_called(hints.POSTS_LINK) or _names_the_author(link, sample)


def _is_plain(link: SampledColumn, sample: TableSample) -> bool:
    return link.words in ("url", "link") and not _names_another(link, sample)


def _is_shared(link: SampledColumn, sample: TableSample) -> bool:
    if link.is_called(hints.SHARED_LINK):
        return True
    return not link.is_called(hints.POSTS_LINK) and _names_another(link, sample)


def _tells_apart(column: SampledColumn, text: SampledColumn, share: float = 0.9) -> bool:
    """Whether rows with different texts have different values in it."""
    rows = [(cell, body) for cell, body in zip(column.cells, text.cells, strict=True) if body]
    distinct = {row for row in rows if row[0]}
    is_filled = sum(bool(cell) for cell, _ in rows) >= share * len(rows)
    return is_filled and len({cell for cell, _ in distinct}) >= share * len(distinct)


def _may_be_ids(column: SampledColumn) -> bool:
    if column.share(_FORMATTED) >= MOST:
        return True
    is_bare = not column.share(re.compile(r"\s|[eE]\+|/"))
    return is_bare and (column.is_called(hints.ID) or _looks_issued(column))


def _looks_issued(column: SampledColumn) -> bool:
    """With no name to go by: long numbers, or codes of one length. Counts are neither."""
    values = list(filter(_CODE.search, column.first))
    if column.share(_CODE) < MOST or column.has_dates or column.is_called(hints.TIME):
        return False
    lengths = set(map(len, values))
    if not all(map(str.isdecimal, values)):
        return len(lengths) == 1 and len(values) > 2 and column.variety == 1
    is_in_order = values in (sorted(values), sorted(values, reverse=True)) and len(values) > 4
    return min(lengths) >= 9 or (
        len(lengths) == 1 and is_in_order and "unnamed" not in column.words
    )


def is_long(column: SampledColumn) -> bool:
    return column.share(_LONG_NUMBER) >= MOST
