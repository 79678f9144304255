import polars as pl

from tagdrift.posts.hashtags import with_keys, without_hashtags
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
