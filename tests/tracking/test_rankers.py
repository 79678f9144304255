import shutil

import mlflow
import pandas as pd
import pytest
from support.erasing import SECRET, TEXT, erase
from support.habits import posts_with_habits
from support.invented_posts import text_about
from support.mlflow_runs import client_of
from support.workspaces import build, configure, deliver, new_workspace

import tagdrift
from tagdrift.errors import WorkspaceError
from tagdrift.service.building import update_weeks
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.mirror import mirror_all

NAME = "tagdrift-ranker"
POSTS = pd.DataFrame(
    {"text": [text_about(2), None, TEXT], "author": ["Writer3", None, SECRET["author"]]}
)


@pytest.fixture(scope="module")
def original(tmp_path_factory, model, empty_mlflow_store):
    workspace = new_workspace(tmp_path_factory.mktemp("rankers"), model, retrain__methods=[])
    shutil.copytree(empty_mlflow_store, workspace.state("mlflow"))
    deliver(workspace, [*posts_with_habits("2021-W01..2021-W03", per_week=100), SECRET])
    build(workspace)
    mirror_all(workspace)
    return workspace


@pytest.fixture
def copy(original, tmp_path):
    copied = Workspace.open(shutil.copytree(original.root, tmp_path / "copy"))
    update_weeks(copied, None)  # which has only to register the rankers under the new path
    return copied


def versions(workspace):
    found = client_of(workspace).search_model_versions(f"name = '{NAME}'")
    return {version.tags["ranker"]: version.version for version in found}


def load(workspace, which="@served"):
    mlflow.set_tracking_uri(client_of(workspace).tracking_uri)
    try:
        return mlflow.pyfunc.load_model(f"models:/{NAME}{which}")
    finally:
        mlflow.set_tracking_uri(None)


def test_each_weeks_ranker_is_one_version_and_the_served_one_answers_as_a_server(original):
    before = versions(original)
    mirror_all(original)
    assert versions(original) == before
    assert before.keys() == {"learned/2021-W02", "learned/2021-W03"}  # W01 has too few posts

    posts = POSTS.set_axis([7, 7, 1])
    found = load(original).predict(posts, params={"top": 2})
    expected = tagdrift.open(original.root).suggest(posts, top=2)
    pd.testing.assert_frame_equal(found, expected[["suggested", "scores"]])
    assert set(found["suggested"].iloc[0]) == {"Topic2", "Sign3"}
    earlier = load(original, f"/{before['learned/2021-W02']}").predict(posts, params={"top": 2})
    assert earlier["scores"].iloc[0] != found["scores"].iloc[0]


def test_a_loaded_model_honours_an_erasure(copy):
    served, earlier = load(copy), load(copy, f"/{versions(copy)['learned/2021-W02']}")
    everything = {"top": 50, "min_score": 0.0}
    assert "ZuqMarkTag" in served.predict(POSTS, everything)["suggested"][2]
    erase(copy, [SECRET["id"]])
    assert "ZuqMarkTag" not in served.predict(POSTS, everything)["suggested"][2]
    with pytest.raises(WorkspaceError, match="no ranker of 2021-W02"):
        earlier.get_raw_model().refresh()
    assert load(copy).predict(POSTS)["suggested"][0]


def test_it_says_where_it_looked_for_a_workspace_that_has_moved(copy, tmp_path, monkeypatch):
    folder = shutil.copytree(
        client_of(copy).get_model_version_by_alias(NAME, "served").source.removeprefix("file://"),
        tmp_path / "downloaded",
    )
    moved = copy.root.rename(tmp_path / "moved")
    with pytest.raises(WorkspaceError, match="Set TAGDRIFT_WORKSPACE"):
        mlflow.pyfunc.load_model(folder)
    monkeypatch.setenv("TAGDRIFT_WORKSPACE", str(moved))
    assert "Topic2" in mlflow.pyfunc.load_model(folder).predict(POSTS)["suggested"][0]


def test_votes_are_registered_where_they_are_served(copy):
    build(voting := configure(copy, knn__ranker="frequency"))
    mirror_all(voting)
    assert versions(voting).keys() == {"frequency"}
    assert "Topic2" in load(voting).predict(POSTS)["suggested"][0]


def test_another_workspace_on_the_same_server_does_not_take_the_alias(copy):
    copy.save_identity(copy.identity.model_copy(update={"id": "abcdefgh" * 4}))
    before = client_of(copy).get_model_version_by_alias(NAME, "served").version
    mirror_all(copy)
    assert client_of(copy).get_model_version_by_alias(NAME, "served").version == before
    assert client_of(copy).get_model_version_by_alias(f"{NAME}-abcdefgh", "served")
