"""What is rising now, among the posts that are served."""

from datetime import datetime, timedelta

import polars as pl

from tagdrift.trends.counting import COUNTED_COLUMNS, count_uses, nameable, uses_in
from tagdrift.trends.detection import changes_in_use
from tagdrift.trends.kinds import IS_UP, as_table
from tagdrift.trends.limits import DAYS_IN, By

_POSTS_AT_ONCE = 200_000


class Trending:
    """Earlier periods are counted once an hour, and the newest when it grows. For one thread."""

    def __init__(self, by: By) -> None:
        self._by, self._length = by, timedelta(DAYS_IN[by])
        self._basis: tuple[int, datetime] | None = None
        self._past: list[pl.DataFrame] = []
        self._latest: tuple[int, pl.DataFrame] | None = None

    def rises(self, posts: pl.DataFrame, serial: int) -> pl.DataFrame:
        """In the period that ends with the newest post's hour. Posts of one `serial` only grow."""
        times = posts["created_at"]
        until = times[-1].replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
        first = times.search_sorted(since := until - self._length, "left")
        if self._basis != (serial, until):
            self._past = self._counts(posts[:first], until)
            self._basis, self._latest = (serial, until), None
        if not (self._latest and self._latest[0] == posts.height):
            (now,) = self._counts(posts[first:], until)
            period = "/".join(f"{moment:%Y-%m-%dT%H:%M}Z" for moment in (since, until))
            self._latest = posts.height, self._rows(now).with_columns(period=pl.lit(period))
        return self._latest[1]

    def _counts(self, posts: pl.DataFrame, until: datetime) -> list[pl.DataFrame]:
        """Of periods that run back from `until`, a few at a time."""
        age = (until - pl.col("created_at") - timedelta(microseconds=1)).dt.total_days()
        days = DAYS_IN[self._by]
        start = pl.lit(until.date()) - pl.duration(days=(age // days + 1) * days)
        dated = posts.select(*COUNTED_COLUMNS, start=start)
        first = pl.int_range(pl.len()).first().over("start")
        parts = dated.with_columns(part=first // _POSTS_AT_ONCE).partition_by("part")
        return [count_uses(uses_in(part, pl.col("start"))) for part in parts]

    def _rows(self, now: pl.DataFrame) -> pl.DataFrame:
        counts = pl.concat([*self._past, now])
        found = changes_in_use(counts, self._by, now["start"][0], among=nameable(now))
        return as_table(found.filter(IS_UP), now, self._by)
