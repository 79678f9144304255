from datetime import UTC, datetime

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from tagdrift.posts.filter import filter_week
from tagdrift.posts.options import FilterOptions
from tagdrift.posts.schema import POST


def rows_of(posts):
    return pl.DataFrame(
        [
            (post_id, datetime(2021, 1, 4, hour, tzinfo=UTC), None, None, text, tags, tags)
            for post_id, hour, text, tags in posts
        ],
        schema=POST,
        orient="row",
    )


def test_each_rule_drops_what_it_should():
    rows = rows_of(
        [
            ("1", 1, "read again #b", ["b"]),
            ("1", 1, "first #b #z", ["b", "z"]),
            ("2", 2, "#c   first https://t.co/x", ["c"]),
            ("3", 3, "#b ... https://t.co/x", ["b"]),
            ("4", 4, "second #b #c", ["c", "b"]),
            ("5", 4, "third #d", ["d"]),
        ]
    )
    posts, dropped = filter_week(rows, FilterOptions(top_hashtags=2))
    # c, d and z are used once each, so the name decides.
    assert posts.select("id", "text", "hashtags", "spellings").rows() == [
        ("1", "first", ["b"], ["b"]),
        ("4", "second", ["c", "b"], ["c", "b"]),
    ]
    assert dropped == {"no_words": 1, "duplicate_id": 1, "duplicate_text": 1, "rare_hashtags": 1}


def test_emoji_and_flags_are_words():
    rows = rows_of([("1", 1, "🎉 #a", ["a"]), ("2", 2, "🇺🇦 #a", ["a"])])
    assert filter_week(rows, FilterOptions())[0]["text"].to_list() == ["🎉", "🇺🇦"]


def test_rows_stored_with_invisible_characters_in_their_keys_get_todays():
    forms = ["Peace\ufe0f", "peace", "pe\u200cace"]
    posts, _ = filter_week(rows_of([("1", 1, "hope", forms)]), FilterOptions())
    assert posts["hashtags"].to_list() == [["peace"]]


def test_hashtags_by_looser_rules_leave_no_trace_in_the_text():
    rows = rows_of([("1", 1, "Tested #covid-19 #🦋 today #a", ["covid-19", "🦋", "a"])])
    assert filter_week(rows, FilterOptions())[0]["text"].to_list() == ["Tested today"]


posts = st.tuples(
    st.sampled_from("123456"),
    st.integers(0, 2),
    st.sampled_from(["a", "a #x", "b", "c", "d", "#x", ""]),
    st.lists(st.sampled_from("wxyz"), min_size=1, unique=True),
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(posts, min_size=1), st.randoms())
def test_every_row_is_accounted_for_in_whatever_order_it_came(posts, random):
    options = FilterOptions(top_hashtags=2)
    kept, dropped = filter_week(rows_of(posts), options)
    assert kept.height + sum(dropped.values()) == len(posts)
    shuffled, _ = filter_week(rows_of(random.sample(posts, len(posts))), options)
    assert shuffled.equals(kept)
