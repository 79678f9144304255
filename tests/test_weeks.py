import re
from datetime import UTC, datetime, timedelta, timezone

import pytest

from tagdrift.errors import UsageError
from tagdrift.weeks import RANGE_PATTERN, Week, looks_like_weeks, parse_weeks, span, spans


def test_a_range_crosses_a_year_of_53_weeks():
    weeks = parse_weeks("2020-W52..2021-W01")
    assert weeks == ["2020-W52", "2020-W53", "2021-W01"]
    assert re.fullmatch(RANGE_PATTERN, span(weeks))


def test_weeks_turn_at_midnight_utc():
    start = Week("2021-W01").start
    assert start == datetime(2021, 1, 4, tzinfo=UTC)
    assert Week.of(start - timedelta(microseconds=1)) == "2020-W53"
    assert Week.of(datetime(2021, 1, 4, 0, 30, tzinfo=timezone(timedelta(hours=1)))) == "2020-W53"


def test_other_spellings_of_a_week():
    assert parse_weeks("2021-w8") == parse_weeks(" 2021W08 ") == ["2021-W08"]


def test_a_date_stands_for_its_week_unless_a_file_has_that_name(tmp_path, monkeypatch):
    assert parse_weeks("2021-01-03 .. 2021/1/4\n") == ["2020-W53", "2021-W01"]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "2021-01-03").touch()
    assert (looks_like_weeks("2021-01-03"), looks_like_weeks("2021-01-04")) == (False, True)


@pytest.mark.parametrize(
    "weeks",
    ["", "2021", "2021-W53", "2021-W00", "2021-W02..", "2021-W02..2021-W01", "../x", "2021-02-30"],
)
def test_malformed_weeks_are_refused(weeks):
    with pytest.raises(UsageError):
        parse_weeks(weeks)


def test_spans_leave_gaps_out():
    weeks = parse_weeks("2020-W52..2021-W01") + parse_weeks("2021-W03")
    assert spans(weeks) == "2020-W52..2021-W01, 2021-W03"
