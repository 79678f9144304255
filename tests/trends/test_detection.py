import random

import polars as pl
import pytest
from support.trending_posts import FIRST, kinds_in, steady, trends_of, uses

PLANTED = [
    *steady(10),
    *uses("burst", [4, 5, 4, 5, 4, 60, 12, 9, 9, 9]),
    *uses("born", [0, 0, 0, 0, 0, 0, 0, 0, 0, 15]),
    *uses("fades", [60, 60, 60, 60, 60, 60, 60, 60, 60, 8]),
    *uses("pauses", [30, 30, 30, 30, 0, 0, 0, 0, 0, 30]),
    *uses("shifts", [30] * 9, "cats"),
    *uses("shifts", [30], "cars", first=9),
]
FOUND = {
    ("burst", "2021-W06", "rising"),
    ("born", "2021-W10", "new"),
    ("fades", "2021-W10", "falling"),
    ("pauses", "2021-W05", "gone"),
    ("pauses", "2021-W10", "back"),
    ("shifts", "2021-W10", "moved"),
}


def test_each_kind_is_found_in_its_week_and_nothing_else_is():
    assert kinds_in(PLANTED) == FOUND


def test_a_row_has_its_counts_and_those_that_rose_come_first():
    rows = trends_of(PLANTED + uses("born", [15], first=9)[:4]).rows.filter(period="2021-W10")
    assert rows["kind"].to_list() == ["back", "new", "falling", "moved"]
    born = rows.row(1, named=True)
    assert (born["posts"], born["expected"]) == (19, 0)
    assert 15 <= born["authors"] <= 19


@pytest.mark.parametrize("by", ["week", "day"])
def test_no_period_is_judged_by_a_later_one(by):
    end = FIRST.shifted(6).start
    earlier = trends_of([post for post in PLANTED if post["created_at"] < end], by).rows
    assert earlier.height
    assert earlier.equals(trends_of(PLANTED, by).rows.filter(pl.col("start") < end.date()))


def test_posts_with_shuffled_times_have_no_trend():
    times = [post["created_at"] for post in PLANTED]
    random.Random(0).shuffle(times)
    shuffled = [post | {"created_at": time} for post, time in zip(PLANTED, times, strict=True)]
    assert not kinds_in(shuffled)
    assert trends_of(shuffled).successions.is_empty()


def test_a_loud_account_makes_no_trend_by_starting_stopping_or_drowning_the_others():
    flood = uses("spam", [1] * 20, days=1, first=20) * 30
    many = [
        post | {"hashtags": [f"spam{n}"]}
        for n in range(2_000)
        for post in uses("x", [1], None, 1, 30)
    ]
    loud = [post | {"author": "loud"} for post in flood + many]
    assert not kinds_in(steady(60, days=1) + loud, "day")


def test_a_corpus_that_grows_or_has_just_begun_a_week_has_no_trend():
    grown = [post for n in range(8) for post in uses(f"steady{n}", [25, 25, 25, 150])]
    begun = [post for post in steady(1, first=4) if post["created_at"].weekday() == 0]
    assert not kinds_in(grown + begun)


def test_a_gap_or_stray_posts_in_the_corpus_are_no_ones_silence():
    strays, later = uses("steady0", [1] * 6, first=5), steady(2, first=20)
    born = uses("born", [20, 9], first=20)
    assert kinds_in(steady(4) + strays + later + born) == {("born", "2021-W21", "new")}


@pytest.mark.parametrize("author", [None, "the only one"])
def test_posts_are_counted_where_there_are_no_authors_to_count(author):
    posts = [post | {"author": author} for post in PLANTED]
    assert kinds_in(posts) >= {row for row in FOUND if row[2] != "moved"}
    assert kinds_in(posts) <= FOUND
    assert trends_of(posts).shareable_rows.is_empty() == bool(author)


def test_a_weekly_habit_is_no_trend_by_day_but_a_slow_rise_is():
    thursdays = uses("tbt", [15 * (day % 7 == 3) for day in range(50)], days=1)
    slow = uses("slow", [2] * 42 + [6] * 8, days=1)
    found = kinds_in(steady(50, days=1) + thursdays + slow, "day")
    assert {(tag, kind) for tag, day, kind in found if day > "2021-02"} == {("slow", "rising")}


def test_a_succession_needs_the_same_subject():
    old, new = [30] * 5, [0] * 5 + [30] * 5
    posts = steady(10) + uses("old", old, "cats") + uses("heir", new, "cats")
    posts += uses("ended", old, "boats") + uses("stranger", new, "cars")
    found = trends_of(posts).successions
    assert found["earlier", "later", "period"].rows() == [("old", "heir", "2021-W06")]
