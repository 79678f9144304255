"""Stray dates and thin weeks: they are searched, and disturb no window, mean, model or pruning."""

import shutil
from datetime import UTC, datetime

import pytest
from support.erasing import erase
from support.habits import posts_with_habits
from support.invented_posts import invent_posts, text_about
from support.workspaces import assert_same_state, build, configure, deliver, new_workspace

import tagdrift
from tagdrift.methods.small_weeks import small_weeks
from tagdrift.operations.prune import weeks_to_prune
from tagdrift.pipeline.compare import compare
from tagdrift.pipeline.stages.evaluate import score_of
from tagdrift.pipeline.stages.fit import FIT
from tagdrift.pipeline.stages.trends import TRENDS
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.week_alerts import week_alerts
from tagdrift.pipeline.windows import small_weeks_of, window_before, window_through
from tagdrift.research.study.design import Study
from tagdrift.serving.api.background import BackgroundFollower
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, parse_weeks

REAL = parse_weeks("2021-W01..2021-W04")
STRAYS = parse_weeks("2022-W01..2022-W04")
AFTER = Week("2022-W05")


def strays(weeks, per_week=1):
    return invent_posts(weeks, per_week, seed=1)


def best_scores(workspace):
    found = tagdrift.open(workspace.root).suggest(list(map(text_about, range(8))), top=1)
    return [best.score for (best,) in found]


def served_evidence(workspace):
    return tagdrift.open(workspace.root).suggest([text_about(1)], explain=True)[0][0].evidence


def mean_row(command, workspace):
    lines = command("-w", workspace.root, "status").out.splitlines()
    return next(line.split() for line in lines if line.startswith("mean"))


@pytest.fixture(scope="module")
def strayed(learnt, tmp_path_factory):
    """Four real weeks and, a year on, four of one post. No test may change it."""
    workspace = Workspace.open(shutil.copytree(learnt.root, tmp_path_factory.mktemp("s") / "w"))
    deliver(workspace, strays("2022-W01..2022-W04"), "strays.csv")
    build(workspace)
    return workspace


@pytest.fixture
def fresh(tmp_path, model):
    def built(name, posts, weeks=(None,), **settings):
        workspace = new_workspace(tmp_path / name, model, retrain__methods=[], **settings)
        deliver(workspace, posts)
        for some in weeks:
            build(workspace, some)
        return workspace

    return built


@pytest.mark.parametrize(
    ("sizes", "small"),
    [
        ([2000, 100, 2000, 99], [3]),
        ([2000, *[1] * 60, 2000], range(1, 61)),
        ([1, 1, 1, 1, 1, 2000, 1], [0, 1, 2, 3, 4, 6]),
        ([1, 2, 30, 400, 4000], [0, 1]),
        ([1000, 1000, 1000, 90_000, 1000], []),  # one huge week
        ([4000] * 8 + [50] * 12 + [1], [*range(8, 16), 20]),  # shrunk for good
        ([4000] + [3] * 110, range(1, 105)),
        ([5, 1, 9, 2], []),
    ],
)
def test_which_weeks_are_small_and_that_no_later_week_changes_what_was_known(sizes, small):
    found = small_weeks(dict(enumerate(sizes)))
    assert sorted(found) == list(small)
    for end in range(len(sizes)):
        known = {week for week, shown_by in found.items() if shown_by < end}
        assert small_weeks(dict(enumerate(sizes[:end]))).keys() == known


def test_strays_are_searched_and_take_no_place_in_a_window(strayed):
    state = WorkspaceState(strayed)
    assert window_before(state, AFTER, state.methods["knn_paper"]) == REAL[1:] + STRAYS
    assert tagdrift.open(strayed.root).weeks == window_through(state, STRAYS[-1]) == REAL + STRAYS


def test_strays_are_marked_and_scored_and_move_no_mean(learnt, strayed, tagdrift_command):
    rows = tagdrift_command("-w", strayed.root, "status", "--json").rows
    assert [row["week"] for row in rows if row["small"] and row["scores"]] == STRAYS
    assert [row["week"] for row in rows if row["in_mean"]] == REAL[1:]
    assert mean_row(tagdrift_command, strayed) == mean_row(tagdrift_command, learnt)
    assert tagdrift_command("-w", strayed.root, "status").out.count("scored, small") == 4


def test_strays_a_year_on_leave_served_scores_as_they_were(learnt, strayed):
    assert best_scores(strayed) == pytest.approx(best_scores(learnt), abs=0.05)
    before, after = (FIT.result(WorkspaceState(strayed), week) for week in (REAL[-1], STRAYS[-1]))
    assert before.files["weights"] == after.files["weights"]


def test_strays_leave_the_next_real_weeks_scores_as_they_would_be(copy, strayed, tmp_path):
    ours = Workspace.open(shutil.copytree(strayed.root, tmp_path / "strayed"))
    for workspace in (ours, copy):
        deliver(workspace, posts_with_habits(AFTER), "after.csv")
        build(workspace)
    found, wanted = WorkspaceState(ours), WorkspaceState(copy)
    for method in ("knn", "knn_text", "knn_paper"):
        for metric in ("recall_at_1", "recall_at_5", "calibration_error"):
            expected = score_of(wanted, AFTER, method).metrics.get(metric, 0)
            figure = score_of(found, AFTER, method).metrics.get(metric, 0)
            assert figure == pytest.approx(expected, abs=0.03)
    assert TRENDS.result(found, AFTER).turnover == TRENDS.result(wanted, AFTER).turnover
    assert weeks_to_prune(found, keep=4) == REAL[:1]


def test_strays_have_no_real_week_pruned_whether_or_not_that_is_built(strayed, fresh):
    assert weeks_to_prune(WorkspaceState(strayed), keep=4) == []
    posts = invent_posts("2021-W01") + strays("2022-W01..2022-W08")
    unbuilt = fresh("unbuilt", posts, ["2022-W05..2022-W08"], knn__ranker="frequency")
    assert weeks_to_prune(WorkspaceState(unbuilt), keep=4) == []


def test_compare_and_the_study_leave_strays_out(strayed):
    candidate = strayed.with_settings({"knn.ranker": "frequency"})
    assert compare(strayed, candidate, [REAL[-1], *STRAYS]).weeks == REAL[-1:]
    assert Study(strayed.with_settings({"study.train_weeks": 1})).weeks == REAL


def test_strays_before_the_corpus_in_any_order_and_what_alerts_take_for_usual(
    fresh, tagdrift_command
):
    real = invent_posts("2021-W01..2021-W02") + invent_posts("2021-W05", per_week=8)
    wrong = strays("2020-W51..2020-W53") + strays("2021-W03..2021-W04")
    together, late = fresh("together", wrong + real), fresh("late", real)
    deliver(late, wrong, "wrong.csv")
    build(late)
    assert_same_state(late, together)
    rows = tagdrift_command("-w", late.root, "status", "--json").rows
    assert [row["week"] for row in rows if row["in_mean"]] == ["2021-W02", "2021-W05"]
    for week in ("2021-W04", "2021-W05"):
        assert "posts_fell" in [
            alert.kind for alert in week_alerts(WorkspaceState(late), Week(week))
        ]
    assert "recall_fell" not in [
        alert.kind for alert in week_alerts(WorkspaceState(late), Week("2021-W04"))
    ]


def test_a_week_that_fills_stops_being_small(copy):
    week, posts = Week("2021-W05"), posts_with_habits("2021-W05")
    deliver(copy, posts[:3], "monday.csv")
    build(copy)
    assert week in small_weeks_of(WorkspaceState(copy))
    assert tagdrift.open(copy.root).weeks[-1] == week
    deliver(copy, posts[3:], "rest.csv")
    assert build(copy) == [week]
    assert not small_weeks_of(WorkspaceState(copy))


def test_thin_weeks_are_served_and_scored_by_a_model_that_reaches_back(copy):
    deliver(copy, posts_with_habits("2021-W10..2021-W14", per_week=10), "thin.csv")
    build(copy)
    state = WorkspaceState(copy)
    assert not small_weeks_of(state)
    for week in parse_weeks("2021-W10..2021-W14"):
        assert FIT.result(state, week).is_fitted
        assert score_of(state, week, "knn").metrics["recall_at_5"] > 0.7
    assert "habits" in served_evidence(copy)


def test_after_unbuilt_weeks_the_last_model_serves_and_an_erasure_fits_it_again(fresh):
    posts = posts_with_habits("2021-W01", 280) + invent_posts("2021-W05") + strays("2021-W10", 6)
    ours, theirs = (
        fresh(name, rows, ["2021-W01", "2021-W10"])
        for name, rows in [("ours", posts), ("theirs", posts[:50] + posts[60:])]
    )
    assert not FIT.result(WorkspaceState(ours), Week("2021-W10")).is_fitted
    assert "habits" in served_evidence(ours)
    former = FIT.result(WorkspaceState(ours), Week("2021-W01")).files
    erase(ours, [row["id"] for row in posts[50:60]])
    assert FIT.result(WorkspaceState(ours), Week("2021-W01")).files != former
    assert best_scores(ours) == pytest.approx(best_scores(theirs), abs=0.05)


def test_with_no_model_status_and_health_say_so(fresh, tagdrift_command):
    last_week = Week.of(datetime.now(UTC)).shifted(-1)
    workspace = fresh("few", invent_posts(last_week, per_week=6))

    def said():
        health = BackgroundFollower(workspace.root).health()
        status = tagdrift_command("-w", workspace.root, "status", "--json")
        return health.status, health.fitted, "No ranker is fitted" in status.err

    assert said() == ("unfitted", False, True)
    configure(workspace, knn__ranker="weighted")
    assert said() == ("ok", None, False)
    configure(workspace, knn__ranker="learned")
    deliver(workspace, posts_with_habits(last_week, 280), "more.csv")
    build(workspace)
    assert said() == ("ok", True, False)
