import polars as pl

from tagdrift.trends.popularity import most_used, turnover


def week_of(*posts):
    frame = pl.DataFrame(posts, {"author": pl.String, "hashtags": pl.List(str)}, orient="row")
    return frame.with_columns(author_id=pl.lit(None, pl.String))


def test_a_hashtag_of_one_author_is_never_named():
    before = week_of(("a", ["old"]), ("b", ["shared"]), ("b", ["old"]), ("c", ["old"]))
    now = week_of(*[(name, ["shared"]) for name in "abc"], *[(name, ["mine"]) for name in "dDd"])
    assert most_used(now, 5) == ["shared"]
    assert turnover(now, before) == {"new": 1, "continuing": 1, "gone": 1}


def test_without_authors_several_posts_are_enough():
    assert most_used(week_of(*[(None, ["often"])] * 3, (None, ["once"])), 5) == ["often"]
