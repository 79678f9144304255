"""Building weeks on Ray: two real nodes, on this machine's loopback."""

import ipaddress
import os
import secrets
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter
from support.erasing import SECRET
from support.forensics import files_with
from support.invented_posts import invent_posts
from support.mlflow_runs import client_of, curve_of
from support.running import eventually, free_ports
from support.workspaces import assert_same_state, build, configure, deliver, new_workspace

from tagdrift.errors import SettingsError
from tagdrift.flows.cluster.node_check import as_driver, objection
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.settings.schema import Settings

needs_ray = pytest.mark.skipif(
    not (find_spec("prefect_ray") or os.environ.get("CI")), reason="needs the `ray` extra"
)
POSTS = [*invent_posts("2021-W01..2021-W03"), SECRET]


@pytest.fixture
def cluster(monkeypatch):
    """Its address, the raylet of each node, and the folder of its logs and spilled objects."""
    with TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        monkeypatch.setenv("RAY_AUTH_MODE", "token")
        monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        from ray.cluster_utils import Cluster

        from tagdrift.flows.cluster.session import on_loopback

        with on_loopback():
            nodes = Cluster()
            try:
                options = {"include_dashboard": False, "include_log_monitor": False}
                started = [nodes.add_node(no_monitor=True, **options) for _ in range(2)]
                raylets = [node.all_processes["raylet"][0].process.pid for node in started]
                yield nodes.address, list(map(psutil.Process, raylets)), Path(folder)
            finally:
                nodes.shutdown()


@contextmanager
def first_encoder_killed(raylets):
    """Yields the node of each worker that is seen encoding a part, by its process id."""
    seen, done = {}, threading.Event()

    def watch():
        while not done.wait(0.1):
            for node, raylet in enumerate(raylets):
                for worker in raylet.children():
                    with suppress(psutil.NoSuchProcess):
                        if "ray::encode_part" in "".join(worker.cmdline()[:1]):
                            if not seen:
                                worker.kill()
                            seen[worker.pid] = node

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join()


def task_states(flow_run_name):
    named = FlowRunFilter(name={"any_": [flow_run_name]})
    with get_client(sync_client=True) as client:
        runs = client.read_task_runs(flow_run_filter=named)
    return sorted((run.name.partition("-")[0], run.state_name) for run in runs)


@needs_ray
def test_a_backfill_on_two_nodes_equals_a_local_one_though_a_worker_is_killed(
    orchestrated, cluster, tagdrift_command, tmp_path, model, monkeypatch
):
    address, raylets, ray_folder = cluster
    monkeypatch.setenv("TAGDRIFT_FILTER__TOP_HASHTAGS", "6")  # which the nodes started without
    expected = new_workspace(tmp_path / "expected", model)
    deliver(expected, POSTS)
    build(expected)

    deliver(orchestrated, POSTS[:40])
    build(orchestrated)  # so the backfill meets a week that is current, and two that are new
    deliver(orchestrated, POSTS)
    workspace = configure(orchestrated, cluster__address=address, cluster__posts_per_part=12)
    with first_encoder_killed(raylets) as encoders:
        outcome = tagdrift_command("backfill", "2021-W01..2021-W03", "--from-stage", "encode")
    assert outcome.status == 0, outcome.err
    assert len(encoders) >= 3
    assert set(encoders.values()) == {0, 1}

    assert_same_state(workspace, expected)
    assert len(curve_of(client_of(workspace))) == 2
    state = WorkspaceState(workspace)
    for week in state.weeks:
        assert ENCODE.result(state, week).encoded == FILTER.result(state, week).posts
    on_ray = {
        look(week).flow_run
        for look in (partial(ENCODE.result, state), partial(INDEX.result, state))
        for week in state.weeks
    }
    assert len(on_ray) == 1  # and not in each week's own flow
    counts = {"filter": 3, "split": 3, "encode_part": 9, "encode": 3, "index": 3, "draft": 3}
    wanted = sorted((name, "Completed") for name, count in counts.items() for _ in range(count))
    eventually(lambda: task_states("shards") == wanted)

    assert not files_with(ray_folder, ["zuqmark"])
    processes = [process for raylet in raylets for process in (raylet, *raylet.children())]
    ends = {end.laddr.ip for process in processes for end in process.net_connections()}
    assert ends
    assert all(ipaddress.ip_address(end.removeprefix("::ffff:")).is_loopback for end in ends)


def test_a_missing_extra_names_its_command(orchestrated, tagdrift_command, monkeypatch):
    monkeypatch.setitem(sys.modules, "prefect_ray", None)
    deliver(configure(orchestrated, cluster__address="local"), POSTS[:8])
    outcome = tagdrift_command("run")
    assert outcome.status == 1
    assert "sync --extra ray" in outcome.err


def test_no_flow_imports_ray_unasked(environment):
    check = "import sys, tagdrift.flows.deployments; sys.exit('ray._raylet' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], env=environment, check=True)


def test_a_node_says_why_it_cannot_work(orchestrated, prefect_url, tmp_path):
    (unheld := tmp_path / "unheld.lock").touch()
    with as_driver(orchestrated, prefect_url) as driver:
        assert objection(driver) is None
        for change, cause in [
            ({"held_lock": tmp_path / "elsewhere"}, "does not see the workspace"),
            ({"held_lock": unheld}, "locks"),
            ({"host": "the embedded server's machine"}, "cannot reach the Prefect server"),
            ({"prefect_api": f"http://127.0.0.1:{free_ports(1)[0]}/api"}, "cannot reach"),
        ]:
            assert cause in objection(replace(driver, **change)).cause
        configure(orchestrated, encoder__max_tokens=50)
        assert "encoder" in objection(driver).cause
    assert not driver.held_lock.exists()


@needs_ray
def test_a_task_asks_for_one_gpu_and_for_no_more_than_a_node_has():
    from tagdrift.flows.cluster.workers import task_size

    small, with_gpus = {"CPU": 2.0}, {"CPU": 24.0, "GPU": 8.0}
    assert task_size(Settings(), [small]) == (2, 0)
    assert task_size(Settings(), [small, with_gpus]) == (3, 1)
    assert task_size(Settings(device="cpu"), [with_gpus]) == (4, 0)
    with pytest.raises(SettingsError, match="no node"):
        task_size(Settings(device="cuda"), [small])
