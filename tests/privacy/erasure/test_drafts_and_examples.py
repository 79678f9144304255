"""An erasure reaches what the ranker learns from: texts as written, drafts and examples."""

import shutil

import pytest
from support.erasing import SECRET, erase
from support.forensics import draft_vectors_of, files_with, vectors_of
from support.invented_posts import invent_posts, with_hashtag_inside
from support.tiny_models import save_tiny_encoder
from support.workspaces import (
    assert_same_drafts,
    assert_same_examples,
    build,
    configure,
    deliver,
    new_workspace,
)

from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.operations.prune import prune_weeks
from tagdrift.pipeline.stages.fit import FIT, Ranked
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.privacy.erasure.carry_out import finish_pending
from tagdrift.storage import atomic
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.purge import purge_mlflow
from tagdrift.weeks import Week

pytestmark = pytest.mark.usefixtures("small_forests")

POSTS = list(map(with_hashtag_inside, invent_posts("2021-W01..2021-W04", per_week=60)))
MARKED, LAST = Week("2021-W02"), Week("2021-W04")


def built_with(posts, root, encoders):
    workspace = new_workspace(root, encoders[0], retrain__methods=[])
    deliver(workspace, posts)
    for encoder in encoders:
        build(workspace := configure(workspace, encoder__model=str(encoder)))
    return workspace


@pytest.fixture(scope="module")
def pair(tmp_path_factory, model):
    """With the post and without it, each under a former encoder and under today's."""
    folder = tmp_path_factory.mktemp("drafts")
    encoders = save_tiny_encoder(folder / "former", seed=1), model
    marked = built_with([*POSTS, with_hashtag_inside(SECRET)], folder / "marked", encoders)
    return marked, built_with(POSTS, folder / "fresh", encoders)


@pytest.fixture
def marked(pair, tmp_path):
    return Workspace.open(shutil.copytree(pair[0].root, tmp_path / "marked"))


@pytest.fixture
def assert_gone(pair):
    before, fresh = pair
    vectors = vectors_of(before, "zuqmark")
    holding = {
        name.partition("/")[2].rpartition("-")[0] for name in files_with(before.root, ["zuqmark"])
    }
    assert holding >= {f"{MARKED}/written", f"{MARKED}/drafts"}
    assert len(files_with(before.root, [], draft_vectors_of(before, "zuqmark"))) >= 2
    described = learnt_from(before, MARKED) - learnt_from(fresh, MARKED)
    assert any(name.startswith("examples") for name in described)

    def check(workspace):
        assert not files_with(workspace.root, ["zuqmark"], vectors)
        assert not described & {path.name for path in workspace.root.glob("weeks/*/*")}

    return check


def learnt_from(workspace, week):
    """The files of the examples and the models that draw on it, under any encoder."""
    stores = map(workspace.week, workspace.weeks())
    rankers = (ranked for store in stores for ranked in store.read_all(Ranked, "ranker.*").values())
    return {name for ranked in rankers if week in ranked.weeks for name in ranked.files.values()}


def assert_as_fresh(workspace, fresh):
    build(workspace)
    for week in fresh.weeks():
        assert_same_drafts(workspace, fresh, week, [WorkspaceState(fresh).encoder])
        assert_same_examples(workspace, fresh, week)


@pytest.mark.parametrize("lazily", [False, True])
def test_nothing_is_left_under_any_encoder(marked, pair, assert_gone, lazily):
    assert erase(
        configure(marked, knn__weeks=1 if lazily else 26), [SECRET["id"]], lazily=lazily
    ).verified
    assert_gone(marked)
    assert_as_fresh(configure(marked, knn__weeks=26), pair[1])


def test_nor_under_an_encoder_that_has_gone(marked, pair, assert_gone):
    former = pair[0].root.with_name("former")
    former.rename(moved := former.with_name("moved"))
    try:
        assert erase(marked, [SECRET["id"]]).verified
    finally:
        moved.rename(former)
    assert_gone(marked)


def test_nor_after_a_kill(marked, pair, assert_gone, tmp_path, monkeypatch):
    """A copy taken at a flush is what a kill at that moment would have left."""
    flushes, kills = [], []

    def take_copy(path):
        flushes.append(path)
        if len(flushes) % 7 == 0 and ledger_manifest(marked).pending:
            kills.append(shutil.copytree(marked.root, tmp_path / f"killed-{len(kills)}"))

    with monkeypatch.context() as patch:
        patch.setattr(atomic, "_flush", take_copy)
        erase(marked, [SECRET["id"]])
    assert len(kills) > 8
    for killed in map(Workspace.open, kills):
        assert [done.verified for done in finish_pending(killed, purge_mlflow)] == [True]
        assert_gone(killed)
    assert_as_fresh(Workspace.open(kills[len(kills) // 2]), pair[1])


def test_examples_that_drew_on_a_pruned_week_do_not_outlast_an_erasure_in_it(marked):
    first = Week("2021-W01")
    prune_weeks(marked, [first])
    assert first in FIT.result(WorkspaceState(marked), LAST).weeks
    assert erase(marked, [POSTS[0]["id"]]).weeks == [first]
    assert FIT.result(WorkspaceState(marked), LAST).is_fitted
    assert not learnt_from(marked, first)
