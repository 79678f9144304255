"""When a post will appear."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.methods.interface import just_after

Moment = datetime | date | str

YEARS = range(1970, 2200)
_ARCHIVE_AFTER = timedelta(weeks=2)  # with no post since, it answers as of its end


def moment_of(at: Moment) -> datetime:
    """A date alone means its noon, and a time with no zone is in UTC."""
    remedy = "Write it as 2021-11-25, or as 2021-11-25T09:30:00-05:00."
    if isinstance(at, str):
        try:
            text = at.strip().upper()
            at = (datetime if len(text) > len("2021-11-25") else date).fromisoformat(text)
        except ValueError:
            raise UsageError("`at` is not a date or a time.", remedy) from None
    if not isinstance(at, date) or at.year not in YEARS:
        raise UsageError(f"`at` is not a time from {YEARS[0]} to {YEARS[-1]}.", remedy)
    moment = at if isinstance(at, datetime) else datetime.combine(at, time(12))
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def timed(moments: Sequence[datetime | None], held: pl.Series) -> list[pl.Series]:
    """When each post will appear, as `created_at`, and its `cutoff`. `held` has the stored times.

    By default that is now, or the end of an archive, and every stored post is seen.
    """
    now, first, last = datetime.now(UTC), held[0], held[-1]
    newest = last if last < now else held[max(0, held.search_sorted(now) - 1)]
    default = just_after(newest) if now - newest > _ARCHIVE_AFTER else now
    times = [moment or default for moment in moments]
    # A time in the past sees what was there by then, if anything was.
    cutoffs = [at if at and at > first else max(at or default, just_after(last)) for at in moments]
    both = pl.Series(times + cutoffs, dtype=held.dtype)
    return [both[: len(times)].alias("created_at"), both[len(times) :].alias("cutoff")]
