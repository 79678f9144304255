"""Times as people, programs and spreadsheets write them, turned into UTC."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import polars as pl

from tagdrift.posts.reasons import Reason
from tagdrift.sources.post_ids import snowflake_time
from tagdrift.sources.streams import Stream

UTC_TIME = pl.Datetime("us", "UTC")
EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)  # before it lie the zeros that stand for "no time"

_COLLECTORS_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%a %b %d %H:%M:%S %z %Y")
_CLOCK = (
    r"t?(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\b\.?)?\s*(?<zone>z\b|utc|gmt|[a-z]{1,3}t\b)?"
    r"\s*(?:(?<sign>[+-])(?<hours>[0-9]{1,2}):?(?<minutes>[0-9]{2})?\b)?"
)
_FILLER = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(?:at|of|utc)\b|\(.*\)|\[.*\]|[年月日년월일]"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_EITHER_ORDER = r"^([0-9]{1,2}) ([0-9]{1,2}) ([0-9]{4})$"
# Hours from UTC. Abbreviations with two meanings, such as IST and CST, are left to the settings.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6}
_ZONES |= {"pst": -8, "pdt": -7, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9}
_SPREADSHEET_EPOCH_DAYS = 25_569


def to_utc(times: pl.Series, zone: str, is_day_first: Callable[[], bool]) -> pl.Series:
    """Null where a time cannot be read. `is_day_first` is asked only if the order matters."""
    if isinstance(times.dtype, pl.Datetime):
        if not times.dtype.time_zone:
            times = pl.select(_placed(pl.lit(times), zone)).to_series()
        return times.dt.convert_time_zone("UTC").cast(UTC_TIME)
    moments = pl.repeat(None, len(times), dtype=UTC_TIME, eager=True)
    for format_ in (*_COLLECTORS_FORMATS, None):
        unread = (moments.is_null() & times.is_not_null()).arg_true()
        if unread.is_empty():
            break
        rest = times.gather(unread)
        if format_:
            read = rest.str.to_datetime(format_, time_unit="us", time_zone="UTC", strict=False)
        else:
            read = _from_any_spelling(rest, zone, is_day_first)
        moments = moments.scatter(unread, read)
    return moments


def _placed(local: pl.Expr, zone: str) -> pl.Expr:
    placed = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return placed.dt.convert_time_zone("UTC")


def _with_day(times: pl.DataFrame) -> pl.DataFrame:
    """Tidies `time` and adds `day`, its date as three bare words, such as `14 mar 2021`."""
    date = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)"
    tidied = (
        pl.col("time")
        .str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace(date + r"[t ]?([0-2]\d)([0-5]\d)([0-5]\d)(z?)$", "$1-$2-$3 $4:$5:$6$7")
        .str.replace(date + "$", "$1-$2-$3")
    )
    return times.with_columns(tidied).with_columns(
        day=pl.col("time")
        .str.replace(_CLOCK, " ")
        .str.replace_all(_FILLER, " ")
        .str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1")
        .str.replace(_MONTH, " $1 ")
        .str.replace_all(r"[^\p{L}0-9:]+", " ")
        .str.strip_chars()
        .str.replace(r"^(\w{1,3} \w+) ([0-9]{2})$", "$1 20$2")
    )


def _from_any_spelling(times: pl.Series, zone: str, is_day_first: Callable[[], bool]) -> pl.Series:
    frame, written = _with_day(times.to_frame("time")), pl.col("time")
    day_first = frame["day"].str.contains(_EITHER_ORDER).any() and is_day_first()
    day = (
        pl.when(pl.col("day").str.contains(r"^[0-9]{4} "))
        .then(_day_by("%Y %m %d", "%Y %b %d"))
        .when(pl.col("day").str.contains(r" [0-9]{4}$"))
        .then(_day_by("%d %m %Y" if day_first else "%m %d %Y", "%d %b %Y", "%b %d %Y"))
    )
    return (
        frame.with_columns(written.str.extract_groups(_CLOCK).struct.unnest())
        .with_columns(local=day.cast(pl.Datetime("us")) + _time_of_day())
        .select(pl.coalesce(_zoned(pl.col("local"), zone), _from_number(written, zone)))
        .to_series()
    )


def _day_by(*formats: str) -> pl.Expr:
    return pl.coalesce(pl.col("day").str.to_date(format_, strict=False) for format_ in formats)


def _number(group: str) -> pl.Expr:
    return pl.col(group).str.replace(",", ".").cast(pl.Float64).fill_null(0)


def _microseconds(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))


def _time_of_day() -> pl.Expr:
    hour, minute, second, half = *map(_number, ("hour", "minute", "second")), pl.col("half")
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    is_valid = (hour < 24) & (minute < 60) & (second < 61)
    return pl.when(is_valid).then(_microseconds(hours * 3600 + minute * 60 + second))


def _zoned(local: pl.Expr, zone: str) -> pl.Expr:
    seasons = (datetime(2021, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7))
    own = {f"{at:%Z}".lower(): (at.replace(tzinfo=UTC) - at).total_seconds() for at in seasons}
    offsets = {name: hours * 3600.0 for name, hours in _ZONES.items()} | own
    size = _number("hours") * 3600 + _number("minutes") * 60
    offset = pl.coalesce(
        pl.col("sign").replace_strict({"+": 1, "-": -1}, default=None) * size,
        pl.col("zone").replace_strict(offsets, default=None),
    )
    as_stated = (local - _microseconds(offset)).dt.replace_time_zone("UTC")
    names_none = pl.col("zone").is_null() & pl.col("sign").is_null()
    return pl.when(names_none).then(_placed(local, zone)).otherwise(as_stated)


def _from_number(written: pl.Expr, zone: str) -> pl.Expr:
    """Unix time in any unit, or a spreadsheet's count of days. 1.61E+12 has lost its week."""
    digits = written.str.extract(r"^[0-9]+(?:[.,][0-9]+)?$|^[0-9][.,][0-9]{6,}e\+?[0-9]+$", 0)
    number = digits.str.replace(",", ".").cast(pl.Float64, strict=False)
    since = pl.lit(0).cast(pl.Datetime("us"))
    days = pl.when(number.is_between(30_000, 80_000)).then(number - _SPREADSHEET_EPOCH_DAYS)
    seconds = pl.coalesce(
        pl.when(number.is_between(5e8 * unit, 1e10 * unit)).then(number / unit)
        for unit in (1, 1e3, 1e6, 1e9)
    )
    return pl.coalesce(
        _placed(since + _microseconds((days * 86_400).round()), zone),
        (since + _microseconds(seconds)).dt.replace_time_zone("UTC"),
    )


def settle_day_first(raw_posts: Iterable[pl.DataFrame], stream: Stream, date_order: str) -> bool:
    """Whether a file's 01/02/2021 is in February, going by its other dates and by X's ids."""
    first, second, year = (
        pl.col("day").str.extract(_EITHER_ORDER, group).cast(pl.Int16) for group in (1, 2, 3)
    )
    issued = snowflake_time(pl.col("id")).dt
    is_its_year = (issued.year() == year) & (first != second)

    def shows(day: pl.Expr, month: pl.Expr) -> pl.Expr:
        by_id = is_its_year & (issued.day() == day) & (issued.month() == month)
        return (day.is_between(13, 31) & month.is_between(1, 12)) | by_id

    signs = {"day": shows(first, second), "month": shows(second, first)}
    signs["either"] = (first != second) & first.is_between(1, 12) & second.is_between(1, 12)
    is_sound = pl.col("dropped").ne_missing(Reason.MALFORMED.value)
    firsts = {name: pl.col("line").filter(sign & is_sound).min() for name, sign in signs.items()}
    by_batch = pl.concat(_with_day(batch).select(**firsts) for batch in raw_posts)
    day, month, either = by_batch.min().row(0)
    if bool(day) != bool(month):
        return bool(day)
    if date_order != "auto" or not (day or either):
        return date_order == "day-first"
    remedy = 'Set `read.date_order` to "day-first" or "month-first", or write dates as 2021-02-01.'
    if day:
        cause = f"has the day first on line {day} and the month first on line {month}."
        raise stream.error(cause, remedy)
    raise stream.error("has a date that could be day-first or month-first.", remedy, either)
