import polars as pl
from support.answerers import CROWD, by_many, rows_of
from support.histories import history_of_rows

from tagdrift.evaluation.completion import Keystrokes, completion_metrics
from tagdrift.methods.ranker.state.feature_state import FeatureState


def keystrokes(rows):
    history = history_of_rows(rows)
    return history, Keystrokes.of(history.posts, pl.Series([row["text"] for row in rows]))


def test_a_query_has_the_text_before_its_hashtag_and_no_hashtag():
    _, test = keystrokes(rows_of(by_many("one #Alpha two #Beta three", 12)))
    assert set(test.posts.select("text", "hashtag").rows()) == {
        ("one", "alpha"),
        ("one two", "beta"),
    }


def test_no_later_word_is_seen_whatever_the_sign_or_the_case():
    posts = history_of_rows(rows_of(by_many("before #Cats after", 3))).posts
    written = pl.Series([f"before {cats} after" for cats in ("#Cats", "\uff03Cats", "#cats")])
    assert Keystrokes.of(posts, written).posts["text"].to_list() == ["before"] * 3


def test_the_text_tells_apart_what_habits_and_trends_cannot():
    pairs = "sourdough loaf #Baking", "heron pond #Birds"
    history, test = keystrokes(rows_of((CROWD[0], pairs[n // 4 % 2]) for n in range(20)))
    found = completion_metrics(FeatureState.of(history), test)
    # The first two have no past, and the first two of #Birds come before any is seen.
    assert found["completion_at_1_two_letters"] == found["completion_at_5_one_letter_by_rule"]
    assert found["completion_at_1_two_letters"] == round(16 / 18, 9)
    assert found["completion_at_1_one_letter"] > found["completion_at_1_one_letter_by_rule"] + 0.2
