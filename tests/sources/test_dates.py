import pytest
from support.invented_files import IDS, WHEN, read, table

from tagdrift.errors import SourceError
from tagdrift.sources.normalize import BATCH_ROWS
from tagdrift.sources.options import ReadOptions


@pytest.fixture
def times(saved):
    def read_times(*cells, post_id=1, **options):
        rows = [{"id": post_id, "date": cell, "text": "#a"} for cell in cells]
        return read(saved(table(rows)), **options)["created_at"].to_list()

    return read_times


ZONED = [
    "2021-03-14T14:21:20Z",
    "2021-03-14 19:51:20+05:30",
    "2021-03-14 09:21:20.000-05",
    "2021-03-14 14:21:20 +0000 UTC",
    "2021-03-14 09:21:20 EST",
    "Sun Mar 14 14:21:20 +0000 2021",
    "Sun, 14 Mar 2021 14:21:20 GMT",
    "Sun Mar 14 2021 15:21:20 GMT+0100 (Central European Time)",
    "20210314T142120Z",
    "1615731680",
    "1615731680000",
    "1615731680000000000",
    "1.61573168E+09",
]
LOCAL = [
    "2021-03-14T14:21:20",
    "2021/3/14 14:21:20",
    "14.03.2021 14:21:20",
    "14/03/21, 14:21:20",
    "14-Mar-21 14:21:20",
    "Sunday, March 14th, 2021 at 2:21:20 p.m.",
    "2021年3月14日 14:21:20",
    "20210314142120",
    "44269.5981481481",
    "44269,5981481481",
]


def test_spellings_of_a_time_may_be_mixed(times):
    assert times(*ZONED, *LOCAL) == [WHEN] * len(ZONED + LOCAL)


def test_the_zone_setting_moves_only_times_that_name_none(times):
    found = times(*ZONED, *LOCAL, timezone="Europe/Paris")
    assert found == [WHEN] * len(ZONED) + [WHEN.replace(hour=13)] * len(LOCAL)
    assert times("2021-03-14 19:51:20 IST", timezone="Asia/Kolkata") == [WHEN]


def test_an_hour_that_the_clocks_skipped_or_repeated_is_no_crash(times):
    skipped, repeated = times("2021-03-28 02:30", "2021-10-31 02:30", timezone="Europe/Paris")
    assert skipped is None
    assert f"{repeated:%H:%M}" == "00:30"


def test_what_is_no_time_or_could_be_several_is_not_guessed(times):
    cells = ["2021-02-30", "2021-03-14 25:00", "2021", "0", "1.62E+12", "March 2021", "14:21"]
    cells += ["2021-03-14 19:51:20 IST", "2021/3/14 下午2:21", "0001-01-01T00:00:00Z"]
    assert times(*cells) == [None] * len(cells)


@pytest.mark.parametrize("cell", ["01/02/2021", "Mon 1/2/21 10:00", "10:00 01-02-2021"])
def test_day_or_month_first_is_refused_unless_settled(times, cell):
    with pytest.raises(SourceError, match=r"(?s)line 3, .*day-first.*read\.date_order"):
        times("02/02/2021", cell)
    assert times(cell, date_order="day-first")[0].month == 2
    assert times(cell, date_order="month-first")[0].month == 1
    assert times(cell, "02/13/2021", date_order="day-first")[0].month == 1


def test_the_last_row_of_a_long_file_settles_the_order(times):
    assert times(*["01/02/2021"] * BATCH_ROWS, "13/02/2021")[0].month == 2


def test_an_id_of_x_settles_the_order(times):
    on_march_4th = int(IDS[0]) - (10 * 86_400_000 << 22)
    assert times("04/03/2021", post_id=on_march_4th) == times("03/04/2021", post_id=on_march_4th)


def test_a_file_with_both_orders_is_refused(times):
    with pytest.raises(SourceError, match="day first on line 2 and the month first on line 3"):
        times("13/02/2021", "02/13/2021")


@pytest.mark.parametrize("setting", ["timezone", "encoding"])
def test_an_unknown_zone_or_encoding_is_refused(setting):
    with pytest.raises(ValueError, match="must be"):
        ReadOptions(**{setting: "Atlantis"})
