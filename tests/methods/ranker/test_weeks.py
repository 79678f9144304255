"""Fitting and scoring week by week: what each result may draw on, and what it holds."""

import re
from itertools import chain

import polars as pl
import pytest
from support.erasing import erase
from support.habits import posts_with_habits
from support.invented_posts import text_about
from support.workspaces import build, configure, deliver, new_workspace

import tagdrift
from tagdrift.evaluation import evaluator
from tagdrift.ledger.requests import queue
from tagdrift.operations.prune import prune_weeks, weeks_to_prune
from tagdrift.pipeline.stages.evaluate import score_of, scores_of
from tagdrift.pipeline.stages.fit import FIT
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.windows import window_through
from tagdrift.storage.checksums import remove_document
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


def test_only_the_daily_score_knows_a_hashtag_born_that_week(copy, tagdrift_command):
    born = posts_with_habits("2021-W05")
    deliver(copy, [row | {"text": row["text"].replace("#Topic", "#New")} for row in born], "b.csv")
    build(copy)
    query = "FROM metrics WHERE week = '2021-W05' AND metric = 'recall_at_5'"
    rows = {
        row["method"]: row for row in tagdrift_command("-w", copy.root, "sql", "--json", query).rows
    }
    assert rows["knn_daily"]["value"] > rows["knn"]["value"] + 0.25
    assert (rows["knn_daily"]["setting"], rows["knn"]["setting"]) == ("daily", "Tw/A")


@pytest.mark.parametrize("shards", SHARDS)
def test_1_no_later_post_reaches_a_fit_a_week_or_a_day(fresh, monkeypatch, shards):
    """From Thursday of the last week on, every post gets another hashtag."""
    thursday, recorded, outcomes = "2021-01-28", [], evaluator.outcomes
    monkeypatch.setattr(
        evaluator, "outcomes", lambda found, *rest: recorded.append(found) or outcomes(found, *rest)
    )

    def last_week_of(posts):
        workspace = fresh(posts, **SHARDS[shards])
        return workspace, dict(zip(workspace.settings.methods, recorded[-5:], strict=True))

    changed = [
        row | {"text": re.sub("#", "#x", row["text"])} if row["created_at"] >= thursday else row
        for row in POSTS
    ]
    (ours, before), (theirs, after) = last_week_of(POSTS), last_week_of(changed)
    assert trees(ours, THIRD) == trees(theirs, THIRD)
    assert trees(ours, LAST) != trees(theirs, LAST)
    assert before["knn"].equals(after["knn"])
    assert before["knn_text"].equals(after["knn_text"])
    until_friday = pl.col("query") < 80  # there are 20 posts a day
    assert before["knn_daily"].filter(until_friday).equals(after["knn_daily"].filter(until_friday))
    assert not before["knn_daily"].equals(after["knn_daily"])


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
    for method in ("knn", "knn_text", "knn_daily"):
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
    assert FIT.result(WorkspaceState(copy), week).weeks == parse_weeks("2021-W02..2021-W05")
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
