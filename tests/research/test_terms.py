import polars as pl

from tagdrift.posts.hashtags import with_keys, without_hashtags
from tagdrift.research.periods import Period, occurrences
from tagdrift.research.terms import distinct_terms, with_hashtags_kept


def test_a_post_keeps_only_the_hashtags_that_are_asked_for_however_they_are_spelt():
    posts = pl.DataFrame(
        [
            ("Die \uff03Straße #Neu ist zu https://a.example/#Straße", ["Straße", "Neu"]),
            ("Only a label", ["STRASSE"]),
            ("Another #Neu one", ["Neu"]),
        ],
        ["written", "spellings"],
        orient="row",
    )
    posts = with_keys(posts).with_columns(text=without_hashtags(pl.col("written")))
    terms = distinct_terms(["#strasse", "\uff03Straße", "neu", " Neu", "a-b", "A b"])
    assert terms == ["#strasse", "neu", "a-b"]
    kept = with_hashtags_kept(posts, terms).to_list()
    assert kept == ["Die #strasse ist zu", "Only a label #strasse", "Another one"]


def test_a_hashtag_is_not_taken_for_another_or_for_a_word_that_differs_only_in_signs():
    labels = ["c", "C#", "c++", ".net"]
    texts = [f"the net of 2021, take {number}" for number in range(len(labels))]
    posts = with_keys(pl.DataFrame({"text": texts, "spellings": [[label] for label in labels]}))
    terms = ["#c", "#c#", "#C++", "#.net", "#2021"]
    kept = with_hashtags_kept(posts.with_columns(written="text"), terms)
    found = occurrences(Period.of("posts", posts.with_columns(text=kept)), terms)
    assert sorted(found["row", "word"].rows()) == list(enumerate(terms[:4]))
    lines = Period.of("file", pl.DataFrame({"text": [*texts, "In #C, too"]}))
    assert occurrences(lines, ["#c", "#.net", "#2021"])["row", "word"].rows() == [(4, "#c")]
