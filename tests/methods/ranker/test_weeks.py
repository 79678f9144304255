"""Fitting and scoring week by week: what each result may draw on, and what it holds."""

import random
import re
import shutil
from itertools import chain

import polars as pl
import pytest
import torch
from support.erasing import erase
from support.habits import posts_with_habits
from support.invented_posts import WORDS, text_about
from support.workspaces import build, configure, deliver, new_workspace

import tagdrift
from tagdrift.evaluation import evaluator
from tagdrift.ledger.requests import queue
from tagdrift.methods.options import KNN_METHODS, LearnedOptions
from tagdrift.neural import devices
from tagdrift.operations.prune import prune_weeks, weeks_to_prune
from tagdrift.pipeline.stages import evaluate
from tagdrift.pipeline.stages.evaluate import score_of, scores_of
from tagdrift.pipeline.stages.fit import FIT
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.windows import window_through
from tagdrift.storage.checksums import remove_document
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, parse_weeks

POSTS = posts_with_habits("2021-W01..2021-W04")
THIRD, LAST = Week("2021-W03"), Week("2021-W04")
SHARDS = {"exact": {}, "split": {"search__exact_up_to": 0, "search__shard_posts": 100}}


def trees(workspace, week):
    return (
        workspace.week(week)
        .path(FIT.result(WorkspaceState(workspace), week), "weights")
        .read_text()
    )


@pytest.fixture
def fresh(tmp_path, model):
    def built(posts, **settings):
        root = tmp_path / f"fresh-{len(list(tmp_path.iterdir()))}"
        workspace = new_workspace(root, model, retrain__methods=[], **settings)
        deliver(workspace, posts)
        build(workspace)
        return workspace

    return built


def test_the_author_helps_and_scores_are_probabilities(learnt):
    scores = {
        name: scored.metrics for name, scored in scores_of(WorkspaceState(learnt), LAST).items()
    }
    signed, unsigned, paper = (scores[name] for name in ("knn", "knn_text", "knn_paper"))
    assert signed["recall_at_5"] > 0.95 > unsigned["recall_at_5"] > paper["recall_at_5"]
    assert signed["recall_at_5_unseen"] > 0.9 > paper["recall_at_5_unseen"]
    assert max(signed["calibration_error"], unsigned["calibration_error"]) < 0.08  # of 140 posts


def test_the_model_holds_numbers_and_the_names_of_features(learnt):
    held = trees(learnt, LAST)
    assert "habits.uses_3d" in held
    assert not re.search("topic|sign[0-9]|writer|habit-|[qxzkw]{9}", held, re.IGNORECASE)


def test_only_the_daily_and_live_scores_know_a_hashtag_born_that_week(copy, tagdrift_command):
    born = posts_with_habits("2021-W05")
    deliver(copy, [row | {"text": row["text"].replace("#Topic", "#New")} for row in born], "b.csv")
    build(copy)
    query = "FROM metrics WHERE week = '2021-W05' AND metric = 'recall_at_5'"
    rows = {
        row["method"]: row for row in tagdrift_command("-w", copy.root, "sql", "--json", query).rows
    }
    assert rows["knn_daily"]["value"] > rows["knn"]["value"] + 0.25
    assert rows["knn_live"]["value"] > rows["knn_daily"]["value"] + 0.01
    settings = [rows[method]["setting"] for method in ("knn", "knn_daily", "knn_live")]
    assert settings == ["Tw/A", "daily", "live"]


@pytest.fixture
def predictions(monkeypatch):
    """Each method's, for the last week that was scored."""
    found, publish = {}, evaluate._publish

    def recording(state, writer, week, method, fitted, test, written, more):
        found[method] = evaluator.score([fitted], test)[0].predictions
        publish(state, writer, week, method, fitted, test, written, more)

    monkeypatch.setattr(evaluate, "_publish", recording)
    return found


@pytest.mark.parametrize("ranker", ["learned", "weighted"])
@pytest.mark.parametrize("shards", SHARDS)
def test_1_no_post_reaches_a_fit_or_a_prediction_made_before_it(fresh, predictions, shards, ranker):
    """From the 71st post of the last week on, at noon on Thursday, each gets other hashtags."""

    def last_week_of(posts):
        return fresh(posts, knn__ranker=ranker, **SHARDS[shards]), dict(predictions)

    changed = POSTS[:-70] + [row | {"text": row["text"].replace("#", "#x")} for row in POSTS[-70:]]
    (ours, before), (theirs, after) = last_week_of(POSTS), last_week_of(changed)
    if ranker == "learned":
        assert trees(ours, THIRD) == trees(theirs, THIRD)
        assert trees(ours, LAST) != trees(theirs, LAST)
    # There are 20 posts a day, so the first of Friday is the 81st.
    for method, unchanged in {"knn": 140, "knn_text": 140, "knn_daily": 80, "knn_live": 71}.items():
        earlier, soon = pl.col("query") < unchanged, pl.col("query") < unchanged + 20
        assert before[method].filter(earlier).equals(after[method].filter(earlier))
        assert before[method].filter(soon).equals(after[method].filter(soon)) == (unchanged == 140)


def test_a_weekly_score_is_what_a_server_would_have_answered(fresh, predictions, monkeypatch):
    # As a server does, whether or not this CPU has bfloat16.
    monkeypatch.setattr(devices, "inference_dtype", lambda _: torch.float32)
    server = tagdrift.open(configure(fresh(POSTS[:-140]), suggest__share_personal=True).root)
    fresh(POSTS)
    asked = [
        (re.sub(r"#\w+", "", row["text"]), row["author"], row["created_at"]) for row in POSTS[-140:]
    ]
    texts, authors, times = zip(*asked, strict=True)
    answers = list(chain(*server.suggest(texts, 5, authors, at=times, min_score=0)))
    scored = predictions["knn"]
    assert [found.score for found in answers] == pytest.approx(scored["score"].to_list(), abs=0.02)
    is_sure = scored["score"] > 0.5
    names = pl.Series([found.hashtag.lower() for found in answers])
    assert names.filter(is_sure).to_list() == scored["hashtag"].filter(is_sure).to_list()


def test_hashtags_that_are_written_out_are_learnt_and_found_known_or_new(fresh):
    draw = random.Random(0)

    def with_a_name(row):
        new = "".join("".join(draw.choices("bcdfg", k=5)).title() for _ in range(2))
        name = f"Bill{draw.choice(WORDS).title()}" if draw.random() < 0.7 else new
        return row | {"text": f"pass the #{name} {row['text']}"}

    workspace = fresh(list(map(with_a_name, POSTS)))
    scores = scores_of(WorkspaceState(workspace), LAST)
    live = scores["knn_live"].metrics
    assert live["completion_at_1_one_letter"] > live["completion_at_1_one_letter_by_rule"] > 0
    learned, paper = scores["knn"].metrics, scores["knn_paper"].metrics
    assert learned["recall_at_5_written_out_seen"] > 0.95 > paper["recall_at_5_written_out_seen"]
    assert learned["recall_at_5_written_out_unseen"] > 0.9
    assert paper["recall_at_5_written_out_unseen"] == 0
    assert learned["recall_at_5"] < 0.8  # with a hole, nothing tells the name
    (found,) = tagdrift.open(workspace.root).suggest([f"pass the Clean Rivers {text_about(1)}"], 2)
    assert {suggestion.hashtag for suggestion in found} == {"CleanRivers", "Topic1"}


def test_templated_spam_is_a_small_part_of_what_a_week_is_scored_on(copy):
    spam = [
        row | {"id": f"spam-{row['id']}", "author": "bot", "text": f"win {number} #Prize"}
        for number, row in enumerate(posts_with_habits(LAST, 1_000))
    ]
    deliver(copy, spam, "spam.csv")
    build(copy)
    for scored in scores_of(WorkspaceState(copy), LAST).values():
        assert 140 < scored.metrics["posts_scored"] < 250


def test_3_an_erasure_fits_the_served_ranker_again_and_drops_the_others(copy, fresh, monkeypatch):
    doomed = [row["id"] for row in POSTS[150:400:5]]
    expected = fresh([row for row in POSTS if row["id"] not in doomed])
    former = {week: trees(copy, week) for week in (THIRD, LAST)}
    receipt = erase(copy, doomed)
    assert trees(copy, LAST) != former[LAST]
    assert not FIT.result(WorkspaceState(copy), THIRD)
    assert any(f"{THIRD}/ranker" in place for place in receipt.removed)

    texts, authors = list(map(text_about, range(8))), ["writer1"] * 8
    ours, theirs = (
        tagdrift.open(workspace.root).suggest(texts, 2, authors) for workspace in (copy, expected)
    )
    for found, wanted in zip(chain(*ours), chain(*theirs), strict=True):
        assert (found.hashtag, found.score) == (
            wanted.hashtag,
            pytest.approx(wanted.score, abs=0.05),
        )
    build(copy)
    for method in KNN_METHODS:
        found, wanted = (
            score_of(WorkspaceState(workspace), LAST, method).metrics
            for workspace in (copy, expected)
        )
        assert found["recall_at_5"] == pytest.approx(wanted["recall_at_5"], abs=0.02)


def test_an_explanation_quotes_no_post_that_the_ledger_names(copy):
    suggester = tagdrift.open(copy.root)

    def quoted():
        return [post.id for post in suggester.suggest([text_about(1)], explain=True)[0][0].posts]

    nearest, *others = quoted()
    queue(copy, [nearest], [])
    assert quoted()[:2] == others


def test_the_window_ends_at_its_weeks_or_with_the_week_that_fills_it(copy):
    for settings, first in [
        ({}, 1),
        ({"knn__weeks": 3}, 2),
        ({"knn__window_posts": 141}, 3),
        ({"knn__window_posts": 1}, 4),
    ]:
        changed = configure(copy, **settings)
        expected = parse_weeks(f"2021-W0{first}..{LAST}")
        assert (
            tagdrift.open(copy.root).weeks
            == window_through(WorkspaceState(changed), LAST)
            == expected
        )


def test_pruning_shortens_the_window_and_leaves_nothing_stale(copy):
    deliver(copy, posts_with_habits("2021-W05", per_week=20), "b.csv")
    build(copy)
    prune_weeks(copy, weeks_to_prune(WorkspaceState(copy), 4))
    assert build(copy) == []
    suggester = tagdrift.open(copy.root)
    assert suggester.weeks == parse_weeks("2021-W02..2021-W05")
    assert suggester.suggest([text_about(2)], 2, ["writer3"])[0][1].hashtag == "Sign3"


def test_a_week_that_fills_after_pruning_is_scored_whole(copy):
    fifth, week = posts_with_habits("2021-W05"), Week("2021-W05")
    deliver(copy, fifth[:20], "monday.csv")
    build(copy)
    earlier = scores_of(WorkspaceState(copy), LAST)
    prune_weeks(copy, weeks_to_prune(WorkspaceState(copy), 4))
    deliver(copy, fifth[20:], "rest.csv")
    assert build(copy) == [week]
    assert {
        scored.metrics["posts_scored"] for scored in scores_of(WorkspaceState(copy), week).values()
    } == {140}
    assert FIT.result(WorkspaceState(copy), week).inputs.keys() == {
        *parse_weeks("2021-W02..2021-W05")
    }
    assert scores_of(WorkspaceState(copy), LAST) == earlier


def test_an_erasure_during_an_unfinished_run_leaves_a_ranker_to_serve(copy):
    (index,) = copy.week(Week("2021-W01")).folder.glob("index.*.json")
    remove_document(index)
    erase(copy, [POSTS[200]["id"]])
    assert (
        "habits" in tagdrift.open(copy.root).suggest([text_about(1)], explain=True)[0][0].evidence
    )


def test_posts_without_authors_are_learnt_from_too(fresh):
    scores = scores_of(WorkspaceState(fresh([row | {"author": ""} for row in POSTS])), LAST)
    assert scores["knn"].metrics == scores["knn_text"].metrics
    assert scores["knn"].metrics["recall_at_5_unseen"] > 0.9


@pytest.mark.parametrize(
    ("posts_a_week", "years", "ages"),
    [
        (2_000, 3, [*range(27, 56), *range(102, 108), *range(154, 160)]),
        (2_000, 1, range(27, 56)),
        (2_000, 0, []),
        (200_000, 1, [52, 53]),
        (535_000, 3, [52]),
    ],
)
def test_the_memory_is_the_last_year_and_earlier_seasons_and_is_bounded(posts_a_week, years, ages):
    older = {age: age for age in range(27, 400)}
    assert sorted(LearnedOptions(years=years).memory(older, lambda _: posts_a_week)) == list(ages)


def test_a_hashtag_of_last_year_is_remembered_until_it_is_erased_or_pruned(fresh):
    feast = [
        row | {"text": f"zu zo zi lantern {number} #LanternFeast2020"}
        for number, row in enumerate(posts_with_habits("2020-W05", 30))
    ]

    def knows_it(workspace):
        (found,) = tagdrift.open(workspace.root).suggest(["zu zo zi lantern"], at="2021-02-01")
        return "LanternFeast2021" in [suggestion.hashtag for suggestion in found]

    erased = fresh(feast + POSTS, knn__weeks=3)
    assert tagdrift.open(erased.root).weeks == parse_weeks("2021-W02..2021-W04")
    assert knows_it(erased)
    pruned = Workspace.open(shutil.copytree(erased.root, erased.root.with_name("pruned")))
    assert not knows_it(configure(pruned, knn__years=0))
    pruned = configure(pruned, knn__years=3)
    prune_weeks(pruned, weeks_to_prune(WorkspaceState(pruned), 4))
    assert not knows_it(pruned)
    assert build(pruned) == []
    erase(erased, [row["id"] for row in feast])
    assert not knows_it(erased)
