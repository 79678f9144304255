"""Invariants 1, 2, 4 and 5 of docs/architecture.md, with exact shards and with split IVF ones."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.invented_posts import invent_posts, text_about, with_hashtag_inside
from support.tiny_models import save_tiny_encoder
from support.workspaces import (
    StageEncoder,
    assert_same_state,
    build,
    configure,
    deliver,
    new_workspace,
)

import tagdrift
from tagdrift.errors import WorkspaceError
from tagdrift.methods.ranker.model import LearnedRanker
from tagdrift.pipeline.history import load_history
from tagdrift.pipeline.stages import encode
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.stages.filter import funnel_of
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage import atomic
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

pytestmark = pytest.mark.usefixtures("small_forests")

WEEKS = "2020-W52..2021-W02"
POSTS = invent_posts(WEEKS, per_week=170)
POSTS[::5] = map(with_hashtag_inside, POSTS[::5])
SHARDS = {"exact": {}, "ivf": {"search__exact_up_to": 0, "search__shard_posts": 100}}


@pytest.fixture(scope="module", params=SHARDS)
def fresh(request, tmp_path_factory, model):
    """Makes a workspace with posts in its inbox."""

    def make(name, posts=POSTS):
        root = tmp_path_factory.mktemp(name) / "workspace"
        workspace = new_workspace(root, model, **SHARDS[request.param])
        deliver(workspace, posts)
        return workspace

    return make


@pytest.fixture(scope="module")
def in_order(fresh):
    return built(fresh("in order"))


def built(workspace):
    build(workspace)
    return workspace


def in_week(week, posts=POSTS):
    return [post for post in posts if week in post["id"]]


@pytest.fixture
def predictions_for(monkeypatch):
    """Builds a workspace, and returns what `knn` predicted for each text of one week."""
    recorded, predict = [], LearnedRanker.predict

    def recording(self, queries, top):
        assert queries.posts.columns == ["text", "author", "author_id", "created_at", "cutoff"]
        recorded.append((queries.posts, predict(self, queries, top)))
        return recorded[-1][1]

    def run(workspace, week):
        recorded.clear()
        build(workspace)
        posts, rows = next(call for call in recorded if Week.of(call[0]["created_at"][0]) == week)
        return {
            text: rows.filter(query=n)["hashtag"].to_list() for n, text in enumerate(posts["text"])
        }

    monkeypatch.setattr(LearnedRanker, "predict", recording)
    return run


def test_1_later_posts_and_a_posts_own_hashtags_change_no_prediction(fresh, predictions_for):
    expected = predictions_for(fresh("all"), "2021-W01")
    earlier = in_week("2020-W52") + in_week("2020-W53")
    relabelled = [
        post | {"text": "#ba_be " + post["text"].replace("#Topic", "#Other")}
        for post in in_week("2021-W01") + invent_posts("2021-W02..2021-W03", seed=1)
    ]
    assert predictions_for(fresh("changed", earlier + relabelled), "2021-W01") == expected
    assert predictions_for(fresh("removed", earlier + in_week("2021-W01")), "2021-W01") == expected
    # The comparison can fail: earlier posts do count.
    assert predictions_for(fresh("shorter", POSTS[90:]), "2021-W01") != expected


def test_2_any_order_and_a_rerun_give_one_state(fresh, in_order):
    shuffled = fresh("shuffled", POSTS[::-1])
    for week in ["2021-W02", "2020-W52", "2021-W01", "2020-W53"]:
        build(shuffled, week)
    assert_same_state(shuffled, in_order)
    assert build(shuffled) == []


def test_2_late_files_give_that_state_and_only_new_texts_are_encoded(fresh, in_order):
    late = built(fresh("late", POSTS[::2]))
    deliver(late, POSTS[1::2], "late.csv")
    build(late)
    assert_same_state(late, in_order)
    assert ENCODE.result(WorkspaceState(late), Week("2021-W01")).encoded == 85


def test_2_runs_side_by_side_give_that_state(fresh, in_order):
    shared = fresh("shared")
    with ThreadPoolExecutor(4) as pool:
        ranges = [WEEKS, "2021-W01..2021-W02", "2020-W52..2020-W53", WEEKS]
        list(pool.map(lambda weeks: build(shared, weeks), ranges))
    assert_same_state(shared, in_order)


def test_2_a_kill_at_any_write_resumes_to_that_state(fresh, tmp_path, monkeypatch):
    """A copy taken at each flush is what a kill at that moment would have left."""
    monkeypatch.setitem(encode.POSTS_PER_PART, "cpu", 100)
    monkeypatch.setitem(encode.POSTS_PER_PART, "cuda", 100)
    workspace, kills = built(fresh("whole", POSTS[:60])), []
    deliver(workspace, POSTS[:220])

    def copy(_):
        kills.append(shutil.copytree(workspace.root, tmp_path / f"killed-{len(kills)}"))

    monkeypatch.setattr(atomic, "_flush", copy)
    build(workspace)
    monkeypatch.setattr(atomic, "_flush", lambda _: None)
    assert len(kills) > 40

    encoded_on_resuming = set()
    is_exact = workspace.settings.search.exact_up_to > 0  # the other kind differs in few writes
    for root in kills[:: 1 if is_exact else 3]:
        resumed = built(Workspace.open(root))
        assert_same_state(resumed, workspace)
        encoded_on_resuming.add(ENCODE.result(WorkspaceState(resumed), Week("2020-W52")).encoded)
    assert encoded_on_resuming == {110, 10}  # a finished part is not encoded again


def test_4_every_row_is_kept_or_counted(workspace):
    good = invent_posts("2021-W01", per_week=10)
    changes = [
        {"id": "again", "created_at": "2021-01-09T00:00:00Z"},
        {"text": "zo zu #Topic0"},
        {"id": "bare", "text": "#only https://example.org"},
        {"id": "plain", "text": "no sign"},
        {"id": "repost", "text": "RT @someone: ba #Topic0"},
        {"id": "undated", "created_at": "never"},
        {"id": "early", "created_at": "2999-01-01T00:00:00Z"},
        {"id": ""},
    ]
    deliver(workspace, good + [good[0] | change for change in changes])
    state = WorkspaceState(built(workspace))
    (file,), funnel = state.hydrated.values(), funnel_of(state, Week("2021-W01"))
    assert file.first_bad_lines == {"bad_date": [17], "future_date": [18], "no_id": [19]}
    reasons = ["duplicate_text", "duplicate_id", "no_words", "no_hashtag", "repost"]
    assert (funnel.kept, funnel.dropped) == (10, dict.fromkeys(reasons, 1))
    assert file.rows_read == funnel.rows_in + sum(file.dropped_undated.values()) == 18


def test_5_vectors_of_two_encoders_never_meet(fresh, model, tmp_path, monkeypatch):
    other = save_tiny_encoder(tmp_path / "other", seed=1)
    expected = built(configure(fresh("other only"), encoder__model=str(other)))
    switched = built(fresh("switched"))
    old = WorkspaceState(switched)
    old_week = {Week("2021-W01"): INDEX.result(old, Week("2021-W01"))}

    switched = configure(switched, encoder__model=str(other))
    build(switched, "2020-W52..2021-W01")
    assert tagdrift.open(switched.root).encoder == str(model)  # the new window is not whole yet
    assert not scores_of(WorkspaceState(switched), Week("2021-W02"))
    with pytest.raises(WorkspaceError, match="another encoder"):
        load_history(switched, old_week, WorkspaceState(switched).encoder)

    assert_same_state(built(switched), expected)
    suggester = tagdrift.open(switched.root)
    assert suggester.encoder == str(other)
    assert suggester.suggest([text_about(2)])[0][0].hashtag == "Topic2"

    monkeypatch.delattr(StageEncoder, "encode")  # switching back encodes nothing
    assert scores_of(
        WorkspaceState(built(configure(switched, encoder__model=str(model)))), Week("2021-W02")
    )
