"""Posts as they would be typed, and which of a week's are sampled."""

import polars as pl
import pytest
from support.histories import posts_of
from support.invented_posts import invent_posts

from tagdrift.posts.drafts import drafts_of
from tagdrift.posts.sampling import fair_sample


def drafts_from(texts):
    rows = [
        row | {"text": text}
        for row, text in zip(invent_posts("2021-W01", len(texts)), texts, strict=True)
    ]
    return drafts_of(posts_of(rows), pl.Series(texts))


@pytest.mark.parametrize(
    ("written", "typed", "inside"),
    [
        (
            "Pass the #AmericanRescuePlan now #OH08",
            "Pass the American Rescue Plan now",
            ["americanrescueplan"],
        ),
        (
            "#COVID19 and the #PROAct matter https://t.co/a",
            "COVID 19 and the PRO Act matter",
            ["covid19", "proact"],
        ),
        ("#Día_de_Muertos es hoy. #uno #dos! 🎉", "Día de Muertos es hoy.", ["día_de_muertos"]),
        ("We are #1 in #jobs again", "We are #1 in jobs again", ["jobs"]),
    ],
)
def test_hashtags_inside_are_written_out_and_those_that_end_the_post_go(written, typed, inside):
    whole = drafts_from([written]).filter(pl.col("inside").list.len() > 0)
    assert whole.select("text", "inside").rows() == [(typed, inside)]


def test_every_post_has_a_short_draft_which_is_its_beginning_or_a_sentence():
    sentences = ["One two three four five six seven.", "Is it 3.5 now?", "Eight nine"]
    text = " ".join(sentences)
    drafts = drafts_from([f"{text} #End"] * 100)
    assert drafts["inside"].to_list() == [[]] * 100
    beginnings = set(drafts["text"]) - set(sentences)
    assert set(drafts["text"]) >= set(sentences)
    assert len(beginnings) > 5
    assert all(map(text.startswith, beginnings))


def test_a_large_week_is_sampled_and_losing_a_post_drafts_no_other():
    texts = [f"The #Tag of w{number}" for number in range(3_000)]
    whole, less = drafts_from(texts), drafts_from(texts[:-7])
    assert 400 < whole["post"].n_unique() < 800
    assert set(less["text"]) <= set(whole["text"])


@pytest.mark.parametrize(
    ("authors", "kept"),
    [
        (["bot"] * 900 + [f"w{number}" for number in range(50)] * 2, 120),
        (["brand"] * 1_000, 1_000),
        (["one", "other"] * 500, 1_000),
        ([None] * 900 + [f"w{number}" for number in range(100)], 1_000),
    ],
)
def test_no_author_dominates_a_sample_unless_they_are_the_corpus(authors, kept):
    rows = [
        row | {"author": name}
        for row, name in zip(invent_posts("2021-W01", 1_000), authors, strict=True)
    ]
    assert len(fair_sample(posts_of(rows), 5_000)) == kept
