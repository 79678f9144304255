import json
from xml.etree import ElementTree

import pytest
from support.drifting_posts import run_study
from support.invented_posts import invent_posts
from support.mlflow_runs import active_runs, client_of, curve_of
from support.workspaces import build, configure, deliver, new_workspace

from tagdrift.pipeline.stages.evaluate import EVALUATE
from tagdrift.pipeline.stages.retrain import RETRAIN
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.views import query
from tagdrift.tracking.catching_up import catch_up
from tagdrift.tracking.mirror import mirror_all
from tagdrift.tracking.records import is_mirrored
from tagdrift.tracking.store import Experiment
from tagdrift.weeks import Week

POSTS = invent_posts("2020-W52..2021-W01")


def mirrored(workspace, posts, name="posts.csv"):
    deliver(workspace, posts, name)
    build(workspace)
    assert not is_mirrored(WorkspaceState(workspace))
    mirror_all(workspace)
    assert is_mirrored(WorkspaceState(workspace))
    return client_of(workspace)


def run_ids(client):
    runs = active_runs(client, "tagdrift-weeks") | active_runs(client, "tagdrift-curves")
    return {name: run.info.run_id for name, run in runs.items()}


def recalls(workspace):
    sql = "SELECT value FROM metrics WHERE method = 'knn' AND metric = 'recall_at_5' ORDER BY week"
    return [value for (value,) in query(workspace, sql)[1]]


def test_a_week_has_its_parameters_counts_timings_scores_and_plots(tracked):
    private = POSTS[-1] | {"id": "mark-id", "author": "mark-author", "text": "mark text #mark"}
    fans = invent_posts("2021-W01", 20, seed=1)
    burst = [post | {"author": post["id"], "text": f"{post['text']} #Burst"} for post in fans]
    client = mirrored(tracked, [*POSTS, private, *burst])
    run = active_runs(client, "tagdrift-weeks")["2021-W01"]
    assert run.data.params["ranker"] == "learned"
    assert run.data.metrics["counts/posts"] == 61
    assert run.data.metrics["knn/recall_at_5"] == recalls(tracked)[-1]
    assert run.data.metrics["seconds/encode"] > 0
    curves = active_runs(client, "tagdrift-curves")
    settings = {(method, curve.data.params["setting"]) for method, curve in curves.items()}
    assert settings == set(query(tracked, "SELECT method, setting FROM metrics")[1])
    assert settings >= {("knn", "Tw/A"), ("knn_daily", "daily"), ("knn_live", "live")}

    store = tracked.state("mlflow")
    folder = store / "artifacts" / run.info.artifact_uri.removeprefix("mlflow-artifacts:/")
    plots = {path.stem: ElementTree.parse(path) for path in folder.glob("plots/*.svg")}
    of_hashtags = {"hashtag-turnover", "rising-hashtags", "moved-hashtags"}
    assert set(plots) == {"recall-by-method", "calibration", *of_hashtags}
    (trend,) = json.loads((folder / "trends.json").read_text())
    assert (trend["hashtag"], trend["kind"], trend["authors"]) == ("burst", "new", 20)
    assert "knn_paper" in plots["recall-by-method"].getroot().itertext()
    everything = b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())
    for secret in (b"mark-id", b"mark-author", b"mark text", b"#mark", b'"mark"', b"writer1"):
        assert secret not in everything
    # So the workspace can move. Only its rankers name it, and they are registered again.
    assert str(tracked.root) not in str([run, *curves.values()])
    naming = [
        path.name
        for path in (store / "artifacts").rglob("*")
        if path.is_file() and str(tracked.root).encode() in path.read_bytes()
    ]
    assert set(naming) == {"MLmodel"}


def test_curves_grow_in_place_and_are_replaced_when_the_past_changes(tracked):
    client = mirrored(tracked, POSTS)
    first = run_ids(client)
    mirror_all(tracked)
    mirrored(tracked, invent_posts("2021-W02"), "next.csv")
    assert first.items() < run_ids(client).items()
    assert curve_of(client) == list(zip([53, 54, 55], recalls(tracked), strict=True))

    late = [post | {"text": f"{post['text']} #novel"} for post in invent_posts("2021-W01", seed=1)]
    mirrored(tracked, late, "late.csv")
    assert curve_of(client) == list(zip([53, 54, 55], recalls(tracked), strict=True))
    replaced = {name for name, run_id in first.items() if run_ids(client)[name] != run_id}
    assert replaced == {"2021-W01", *tracked.settings.methods}
    assert "searchFilter" in client.get_run(first["knn"]).data.tags["mlflow.note.content"]


def test_curves_share_their_steps_and_lead_to_each_weeks_run(tracked):
    workspace = configure(tracked, knn__ranker="frequency", retrain__methods=[])
    mirrored(workspace, POSTS)
    RETRAIN.run(workspace, Week("2021-W01"), methods=["linear"])
    EVALUATE.run(workspace, Week("2021-W01"), False, ["linear"])
    mirror_all(workspace)
    client = client_of(workspace)
    assert [step for step, _ in curve_of(client, "linear")] == [54] == [curve_of(client)[-1][0]]
    note = active_runs(client, "tagdrift-curves")["linear"].data.tags["mlflow.note.content"]
    assert f"{run_ids(client)['2021-W01']})|2021-01-04|54|" in note
    first, *others = client.search_experiments(order_by=["last_update_time DESC"])
    assert first.name == "tagdrift-curves"
    assert all("mlflow.note.content" in found.tags for found in others if found.name != "Default")


def test_a_mirror_cut_short_leaves_no_half_run(tracked, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Experiment, "attach", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            mirrored(tracked, POSTS)
    runs = active_runs(mirrored(tracked, POSTS), "tagdrift-weeks")
    assert [run.info.status for run in runs.values()] == ["FINISHED"] * 3


def test_workspaces_on_one_server_leave_each_others_runs_alone(tracked, tmp_path, model):
    client = mirrored(tracked, POSTS)
    ours = run_ids(client)
    mirror_all(new_workspace(tmp_path / "other", model, mlflow__tracking_uri=client.tracking_uri))
    assert run_ids(client) == ours


def test_a_study_that_ends_during_a_mirror_is_caught_up(tracked, monkeypatch):
    deliver(tracked, invent_posts("2021-W01..2021-W04"))
    build(tracked)
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(Experiment, "put_first", lambda _: run_study(tracked, []))
        mirror_all(tracked)
    catch_up(tracked)
    assert active_runs(client_of(tracked), "tagdrift-study-reports").keys() == {"default"}
