"""Which platform a table's posts are from, and whose rule finds their hashtags."""

import re
from dataclasses import dataclass

import polars as pl

from tagdrift.posts.rules import HashtagRule
from tagdrift.sources.dates import to_utc
from tagdrift.sources.guessing.sample import MOST, SampledColumn, TableSample
from tagdrift.sources.layouts import x
from tagdrift.sources.layouts.platform import Platform
from tagdrift.sources.layouts.registry import PLATFORMS
from tagdrift.sources.normalize import text_column
from tagdrift.sources.post_ids import snowflake_time

# Of the texts with hashtags, those that glue them: with nothing to go by, and against X's words.
_GLUED_SHARE, _CLEARLY_GLUED_SHARE = 0.05, 0.3
_GLUED = re.compile(r"#\w+#\w|\w[a-z]#[^\W\d]{3}")  # not c#sharp
_TOPIC = re.compile(r"#[^#\s]([^#\n]{0,62}[^#\s])?#")
_TOPIC_END = re.compile(r"[\u4e00-\u9fff]|\w#(?!\w)")


@dataclass(frozen=True)
class Provenance:
    platform: Platform | None
    is_certain: bool  # by the ids or links, rather than by names, which collectors borrow


def provenance_of(
    sample: TableSample,
    ids: SampledColumn | None,
    links: SampledColumn | None,
    times: SampledColumn | None,
) -> Provenance:
    for platform in PLATFORMS:
        if any(c and c.share(re.compile(platform.post)) >= MOST for c in (ids, links)):
            return Provenance(platform, is_certain=True)
    if _has_x_ids(ids, times):
        return Provenance(x.PLATFORM, is_certain=True)
    # X's words come last: Weibo's tables have a `retweet_id` too.
    by_name = (p for p in PLATFORMS[::-1] if any(re.search(p.column, c.words) for c in sample))
    return Provenance(next(by_name, None), is_certain=False)


def _has_x_ids(ids: SampledColumn | None, times: SampledColumn | None) -> bool:
    """Whether the ids hold the times, as only X's do."""
    if not (ids and times and ids.share(re.compile(r"^\d{15,19}$")) >= MOST):
        return False
    written = to_utc(text_column(times.cells[:50]), "UTC", lambda: False)
    issued = pl.select(snowflake_time(pl.lit(text_column(ids.cells[:50])))).to_series()
    return ((written - issued).dt.total_days().abs() <= 1).sum() > len(written) / 2


def rule_in(text: SampledColumn, provenance: Provenance) -> HashtagRule:
    """The platform's, unless only names speak for it and the texts clearly speak against it."""
    rule = provenance.platform.rule if provenance.platform else None
    if rule == "weibo" and text.tagged and not any(map(_TOPIC.search, text.tagged)):
        rule = None
    if rule and (provenance.is_certain or rule == "weibo"):
        return rule
    tagged = [re.sub(r"https?://[!-~]+", " ", cell) for cell in text.tagged]
    closed = [cell for cell in tagged if "#" not in _TOPIC.sub("", cell) and "#" in cell]
    if sum(bool(_TOPIC_END.search(cell)) for cell in closed) >= MOST * len(tagged) > 0:
        return "weibo" if rule != "instagram" else rule
    glued = sum(bool(_GLUED.search(cell)) for cell in tagged)
    is_glued = glued > (_CLEARLY_GLUED_SHARE if rule else _GLUED_SHARE) * len(tagged)
    return "instagram" if is_glued else rule or "x"
