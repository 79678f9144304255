"""A real process with no set-up, on the Prefect and MLflow stores in its workspace."""

import sqlite3
import subprocess
from contextlib import closing

import psutil
from support.commands import TAGDRIFT
from support.invented_posts import invent_posts, write_posts
from support.mlflow_runs import active_runs, client_of, curve_of
from support.running import free_ports
from support.workspaces import assert_same_state, build, deliver, new_workspace

from tagdrift.storage.workspace import Workspace


def test_a_killed_run_resumes_and_then_has_nothing_to_do(tmp_path, model, environment):
    posts = invent_posts("2021-W01..2021-W04")
    path, root = write_posts(tmp_path / "posts.csv", posts), tmp_path / "a workspace"
    command = [*TAGDRIFT, "--workspace", root, "run", path, "--encoder", model]
    # Both are meant for the user's other work. Nothing answers as that proxy.
    others = {"PREFECT_API_URL": "elsewhere", "http_proxy": f"http://127.0.0.1:{free_ports(1)[0]}"}
    options = {"env": environment | others | {"no_proxy": "", "NO_PROXY": ""}, "text": True}

    # Not killed, since a kill loses the last of what Prefect was to record.
    subprocess.run([*command, "--weeks", "2021-W01"], capture_output=True, check=True, **options)
    with subprocess.Popen(command, stderr=subprocess.PIPE, **options) as killed:
        assert any(line.startswith("[1/3]") for line in killed.stderr)
        assert not psutil.Process(killed.pid).children()  # so a kill leaves no server behind
        killed.kill()
    resumed = subprocess.run(command, capture_output=True, check=True, **options)
    assert [line[:5] for line in resumed.stderr.splitlines()] == ["[1/2]", "[2/2]"]

    workspace, expected = Workspace.open(root), new_workspace(tmp_path / "expected", model)
    deliver(expected, posts)
    build(expected)
    assert_same_state(workspace, expected)
    assert len(active_runs(client_of(workspace), "tagdrift-weeks")) == 4
    assert len(curve_of(client_of(workspace))) == 3

    with closing(sqlite3.connect(workspace.state("prefect") / "prefect.db")) as prefect:
        tasks = "SELECT t.name FROM task_run t JOIN flow_run f ON f.id = flow_run_id"
        names = prefect.execute(f"{tasks} WHERE f.name = '2021-W04' ORDER BY t.start_time")
        stages = ["hydrate", "filter", "encode", "index", "draft", "fit", "retrain", "evaluate"]
        stages += ["trends", "track"]
        assert [name.partition("-")[0] for (name,) in names] == stages
        first = prefect.execute(f"{tasks} WHERE f.name = 'update 2021-W01' ORDER BY t.start_time")
        assert first.fetchone() == ("hydrate new sources",)
        history = "\n".join(prefect.iterdump())
    assert "[2/2] 2021-W04" in history
    assert "Read posts.csv" in history
    assert not [word for word in ("post-0-", "writer1", posts[-1]["text"][:20]) if word in history]

    timed = [command[0], "-X", "importtime", *command[1:]]
    again = subprocess.run(timed, capture_output=True, check=True, **options)
    assert "Everything is up to date." in again.stderr
    imported = {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}
    assert not imported & {"prefect", "mlflow", "torch", "polars", "faiss", "ray"}
