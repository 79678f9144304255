"""Whether a table has hashtags or labels, where they are, and whose rule finds them."""

import re
from collections import Counter

import polars as pl

from tagdrift.posts.rules import HashtagRule
from tagdrift.sources.dates import to_utc
from tagdrift.sources.guessing import hints
from tagdrift.sources.guessing.choices import best
from tagdrift.sources.guessing.sample import MOST, SampledColumn, TableSample
from tagdrift.sources.layouts.platform import Platform
from tagdrift.sources.layouts.registry import PLATFORMS
from tagdrift.sources.lists import GLUED_LINK, LABEL_SEPARATORS, is_a_list, labels_in
from tagdrift.sources.normalize import text_column
from tagdrift.sources.post_ids import snowflake_time

STRAY = 0.1  # up to this share of texts may have what only looks like a hashtag
_GLUED_SHARE = 0.05
_GLUED = re.compile(r"#\w+#\w|[a-z]#[^\W\d]{3}")
_TOPIC = re.compile(r"#[^#\s]([^#\n]{0,62}[^#\s])?#")
_TOPIC_END = re.compile(r"[\u4e00-\u9fff]|\w#(?!\w)")
_NO_HASHTAG = re.compile(r"\w[#+]+$|^\.\w|\w \w|^\d+$")
_MENTION_OR_SHORT_LINK = re.compile(r"^@\w|//t\.co/")
_ITEM = re.compile(r"\w+")


def platform_of(sample: TableSample, identifiers: list[SampledColumn]) -> Platform | None:
    """By the shape of its ids and links, or else by its columns' names."""
    for platform in PLATFORMS:
        if any(column.share(re.compile(platform.post)) >= MOST for column in identifiers):
            return platform
    # X's words come last: Weibo's tables have a `retweet_id` too.
    by_name = (p for p in PLATFORMS[::-1] if any(re.search(p.column, c.words) for c in sample))
    return next(by_name, None)


def has_x_ids(ids: SampledColumn | None, times: SampledColumn | None) -> bool:
    """Whether the ids hold the times, as only X's do."""
    if not (ids and times and ids.share(re.compile(r"^\d{15,19}$")) >= MOST):
        return False
    written = to_utc(text_column(times.cells[:50]), "UTC", lambda: False)
    issued = pl.select(snowflake_time(pl.lit(text_column(ids.cells[:50])))).to_series()
    return ((written - issued).dt.total_days().abs() <= 1).sum() > len(written) / 2


def rule_in(text: SampledColumn, platform: Platform | None) -> HashtagRule:
    """The platform's, or else by how the texts write their hashtags."""
    has_no_topic = text.tagged and not any(map(_TOPIC.search, text.tagged))
    if platform and not (platform.rule == "weibo" and has_no_topic):
        return platform.rule
    tagged = [re.sub(r"https?://[!-~]+", " ", cell) for cell in text.tagged]
    closed = [cell for cell in tagged if "#" not in _TOPIC.sub("", cell) and "#" in cell]
    if sum(bool(_TOPIC_END.search(cell)) for cell in closed) >= MOST * len(tagged) > 0:
        return "weibo"
    glued = sum(bool(_GLUED.search(cell)) for cell in tagged)
    return "instagram" if glued > _GLUED_SHARE * len(tagged) else "x"


def has_glued_links(text: SampledColumn) -> bool:
    signed = [cell for cell in text.cells if "#" in cell]
    return sum(bool(re.search(GLUED_LINK, cell)) for cell in signed) > len(signed) / 50


def has_hashtags(text: SampledColumn, is_a_platforms: bool) -> bool:
    """Among social posts any hashtag counts, however few have one."""
    is_social = is_a_platforms or text.share(_MENTION_OR_SHORT_LINK) > STRAY
    return text.tagged_share > (0 if is_social else STRAY)


def list_columns(sample: TableSample, taken: set[str]) -> list[SampledColumn]:
    """The plausible ones, for texts that have no hashtags."""
    found = (
        column
        for column in sample
        if column.name not in taken
        and column.first
        and not column.is_called(hints.PERSON)
        and not re.search("count|confidence|score|_id$", column.words)
        and (column.is_called(hints.LABELS) or _has_hashtags(column) or in_angles(column))
    )
    return best(found, lambda c: (_has_hashtags(c), c.words in ("labels", "tag", "label")))


def _has_hashtags(column: SampledColumn) -> bool:
    return column.is_called(hints.HASHTAGS) or column.share(re.compile(r"^\W{0,2}#[^\W\d]")) >= MOST


def in_angles(column: SampledColumn) -> bool:
    return column.share(re.compile(r"^(<[^<>\s]+>)+$")) >= MOST


def holds_labels(column: SampledColumn) -> bool:
    """One that is called "hashtags" may still have what no hashtag can be."""
    if not _has_hashtags(column):
        return bool(column.first)
    if column.share(re.compile(r"(^|\W)#\w")):
        return False
    lists = [labels_in(cell) for cell in column.first if not cell.isdecimal()]
    items = (item for items in lists for item in items if len(items) > 1 or " " not in item)
    odd = sum(bool(_NO_HASHTAG.search(item)) for item in items)
    return in_angles(column) or odd > len(lists) / 20


def is_borne_out(column: SampledColumn, text: SampledColumn) -> bool:
    """Whether the list is a reading of the text: most rows have one of its items as a hashtag."""
    rows = [
        (items, body.casefold())
        for cell, body in zip(column.cells, text.cells, strict=True)
        if (items := _ITEM.findall(cell.casefold().replace("\\", " ")))
    ]
    found = sum(any(f"#{item}" in body for item in items) for items, body in rows)
    return found >= len(rows) / 2


def label_separator(column: SampledColumn) -> str:
    """The one that the sample shows, and else `auto`, which takes any but a space."""
    cells = [cell for cell in column.cells if cell and not is_a_list(cell)]
    if mark := next((mark for mark in LABEL_SEPARATORS if any(mark in c for c in cells)), None):
        return mark
    phrases = Counter(tuple(cell.split()) for cell in cells if " " in cell)
    if not phrases:
        return "auto"
    # Words that are labels by themselves also stand alone, or in any order.
    firsts = {cell.split()[0] for cell in cells}
    recombined = sum(not firsts.isdisjoint(words[1:]) for words in phrases)
    are_slugs = all(cell.islower() for cell in cells) and column.words == "tags"
    is_varied = len(phrases) > MOST * phrases.total()
    return " " if recombined > len(phrases) / 2 or (are_slugs and is_varied) else "auto"
