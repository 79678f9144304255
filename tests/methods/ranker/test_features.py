"""What the features see, and what they let the ranker find."""

import random
from datetime import UTC, datetime, timedelta
from typing import get_args

import numpy as np
import polars as pl
import pytest
from support.habits import posts_with_habits
from support.histories import history_of_rows, posts_of, queries_of, vectors_of
from support.invented_posts import TOPICS, text_about

from tagdrift.evaluation.evaluator import evaluate
from tagdrift.methods.cutoffs import DAILY, LIVE, WEEKLY
from tagdrift.methods.interface import Queries
from tagdrift.methods.options import FeatureGroupName, KnnSettings, LearnedOptions
from tagdrift.methods.ranker.features import FEATURE_GROUPS
from tagdrift.methods.ranker.model import LearnedRanker
from tagdrift.methods.ranking import extractor_of, fit, learn, ranking
from tagdrift.weeks import Week

ROWS = posts_with_habits("2021-W01..2021-W03")
LATER = posts_with_habits("2021-W04")
MONDAY = Week("2021-W04").start
OPTIONS = LearnedOptions()


@pytest.fixture(scope="module")
def history():
    return history_of_rows(ROWS)


def described(history, queries, groups=OPTIONS.evidence):
    """A row for each candidate."""

    def as_table(found):
        names = found.names(np.arange(len(found.queries)))
        features = dict(zip(found.feature_names, found.features, strict=True))
        return pl.DataFrame({"query": found.queries, "hashtag": names, **features})

    return pl.concat(extractor_of(history, OPTIONS).map_batches(queries, groups, as_table))


def row(number, at, author, text):
    return {"id": f"added-{number}", "created_at": at.isoformat(), "author": author, "text": text}


def test_the_settings_name_every_feature_group():
    assert tuple(FEATURE_GROUPS) == get_args(FeatureGroupName)


def test_settings_that_name_a_removed_group_get_its_successor():
    given = KnnSettings(evidence=["peers", "invented", "spelling"])
    assert given.method.evidence == ("spelling", "likely_author")


@pytest.mark.parametrize("group", sorted(FEATURE_GROUPS.keys() - {"letters"}))
def test_each_feature_group_can_rank_alone(group):
    history = history_of_rows(posts_with_habits("2020-W01..2020-W05") + ROWS)
    predictor, posts = fit(LearnedOptions(evidence=(group,)), history), posts_of(LATER)
    vectors = vectors_of(posts["text"])
    assert isinstance(predictor, LearnedRanker)
    assert evaluate(predictor, history, posts, vectors)["recall_at_5"] > 0.05
    unsigned = Queries.of(posts, vectors)[:1].anonymous()
    predicted = predictor.predict(unsigned, 5)
    assert len(predictor.evidence(unsigned, predicted)) == predicted.height <= 5


@pytest.mark.parametrize("cutoff", [WEEKLY, DAILY, LIVE], ids=["weekly", "daily", "live"])
def test_1_every_feature_is_as_if_the_posts_from_its_cutoff_on_had_never_been(cutoff):
    rows = posts_with_habits("2020-W03..2020-W05", 40) + ROWS + LATER
    # Those that follow others within a minute, or at that very moment, too.
    rows += [
        row(
            number,
            datetime.fromisoformat(post["created_at"]) - timedelta(seconds=60 * (number % 2)),
            "new",
            f"{post['text']} #Soon",
        )
        for number, post in enumerate(LATER)
    ]
    whole = history_of_rows(rows)
    queries = Queries.of(whole.posts, vectors_of(whole.posts["text"])).as_of(cutoff)
    for place in (-1, -75, -150, -279):
        query = queries[place:][:1]
        end = query.posts["cutoff"].item().isoformat()
        earlier = history_of_rows([post for post in rows if post["created_at"] < end])
        found, wanted = described(whole, query), described(earlier, query)
        assert found["hashtag"].equals(wanted["hashtag"])
        np.testing.assert_allclose(found.drop("hashtag"), wanted.drop("hashtag"), atol=1e-6)


@pytest.mark.parametrize(
    ("text", "hashtag"),
    [
        ("Happy Valentine's Day, all", "valentinesday"),
        ("Deals on Black Friday", "black_friday"),
        ("Pass H.R. 1 now", "hr1"),
        ("Große Straße gesperrt", "grossestrasse"),
        ("Viva Mexico hoy", "vivaméxico"),
        ("\u27a1\ufe0fRescue Plan now", "rescueplan"),
        ("Vive l'Europe", "europe"),
        ("明日は東京五輪の開会式です", "東京五輪"),
        ("مبروك كأس العالم للجميع", "كأس_العالم"),
    ],
)
def test_a_hashtag_is_found_spelt_out_in_any_script(text, hashtag):
    history = history_of_rows([*ROWS[:20], row(0, Week("2021-W02").start, "ann", f"ba #{hashtag}")])
    found = described(history, queries_of([text], MONDAY), ["spelling"])
    assert found.filter(pl.col("spelling.odds") > 0)["hashtag"].to_list() == [hashtag]


def test_a_hashtag_is_found_by_some_of_its_letters():
    history = history_of_rows(
        [*ROWS[:20], row(0, Week("2021-W02").start, "ann", "ba #SourdoughSunday")]
    )
    found = described(history, queries_of(["My first sourdough"], MONDAY), ["letters"])
    assert found["hashtag"].to_list() == ["sourdoughsunday"]


def test_a_name_is_proposed_as_a_new_hashtag_and_a_mention_is_not(history):
    found = described(history, queries_of(["We back the Clean Rivers Act, with @SenBrook"], MONDAY))
    assert "cleanriversact" in found["hashtag"]
    assert not found["hashtag"].str.contains("senbrook|actwith").any()


def test_a_hashtag_with_a_year_comes_back_in_this_years_form():
    march = datetime(2020, 3, 10, tzinfo=UTC)
    old = [
        row(
            number, march + timedelta(hours=number), f"w{number}", "fair stalls #Fair2020 #Plan2030"
        )
        for number in range(5)
    ]
    history = history_of_rows(old + ROWS)

    def dated(text, at):
        found = described(history, queries_of([text], at))["hashtag"]
        return set(found.filter(found.str.contains(r"^(fair|plan)\d")))

    assert dated("fair stalls", march.replace(year=2021)) == {"fair2021", "plan2030"}
    assert dated("fair stalls of 2020", march.replace(year=2021)) == {"fair2020", "plan2030"}
    assert dated("fair stalls", march.replace(year=2021, month=9)) == {"fair2020", "plan2030"}


def test_the_day_picks_among_last_years_hashtags():
    """Every seven days of the year have a feast of their own, which only the date tells."""

    def feast(at):
        return f"feast{at.timetuple().tm_yday // 7}"

    posts = posts_with_habits("2020-W02..2020-W14", 70) + posts_with_habits(
        "2021-W01..2021-W06", 70
    )
    for post in posts:
        post["text"] += f" #{feast(datetime.fromisoformat(post['created_at']))}"
    predictor = fit(OPTIONS, history_of_rows(posts))
    for day in (datetime(2021, 2, 21, tzinfo=UTC), datetime(2021, 3, 21, tzinfo=UTC)):
        found = predictor.predict(queries_of([text_about(1)], day), 5)["hashtag"]
        assert found.filter(found.str.starts_with("feast"))[0] == feast(day)


@pytest.mark.parametrize("is_refitted", [False, True])
def test_an_account_that_reposts_every_text_under_its_own_hashtag_does_not_take_over(
    history, is_refitted
):
    copies = [
        row(number, MONDAY - timedelta(minutes=number + 1), "copier", f"{text} za #Mine")
        for number, text in enumerate(history.posts["text"])
    ]
    flooded = history_of_rows(ROWS + copies)
    predictor = ranking(OPTIONS, flooded, learn(OPTIONS, flooded if is_refitted else history))
    texts = random.Random(0).sample(history.posts["text"].to_list(), 40)
    firsts = predictor.predict(queries_of(texts, MONDAY), 1)["hashtag"]
    assert (firsts == "mine").sum() <= 2


def test_one_post_with_hundreds_of_hashtags_takes_no_place(history):
    stuffed = " ".join(f"#Stuffed{number}" for number in range(500))
    texts = list(map(text_about, range(TOPICS)))
    flooded = history_of_rows(
        [*ROWS, row(0, MONDAY - timedelta(minutes=1), "stuffer", f"{texts[0]} {stuffed}")]
    )
    found = fit(OPTIONS, flooded).predict(queries_of(texts, MONDAY), 5)
    assert found.height == 5 * TOPICS
    assert not found["hashtag"].str.starts_with("stuffed").any()


def test_one_post_after_a_pause_leaves_the_shares_of_hashtags_as_they_were(history):
    late = MONDAY + timedelta(weeks=5)
    resumed = history_of_rows([*ROWS, row(0, late, "ann", "ba #Late")])
    queries = queries_of([text_about(1)], late + timedelta(minutes=1))
    before, after = (
        described(seen, queries).filter(hashtag="topic1")["popularity.share_8d"].item()
        for seen in (history, resumed)
    )
    assert after == pytest.approx(before, rel=0.1)


def test_a_corpus_of_one_author_is_not_discounted():
    history = history_of_rows(
        [post | {"author": "brand"} for post in posts_with_habits("2021-W01", 900)]
    )
    assert extractor_of(history, OPTIONS).state.influence.min() == 1


@pytest.mark.parametrize("posts", [1, 30])
@pytest.mark.parametrize("texts", [["_"], ["🎉"], ["…", "a"], ["@ann", "_", "ha ho ha ho"]])
def test_texts_with_no_phrase_get_finite_features_from_the_smallest_history(posts, texts):
    history = history_of_rows([post | {"author": None} for post in ROWS[:posts]])
    found = described(history, queries_of(texts, MONDAY, "ann"))
    assert found["query"].n_unique() == len(texts)
    assert np.isfinite(found.drop("hashtag").to_numpy()).all()
