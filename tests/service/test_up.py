"""One `demo --up`, with its password, through what befalls a service. It ends by being killed."""

import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from support.commands import TAGDRIFT
from support.invented_posts import invent_posts
from support.isolation import CLEAN_ENVIRONMENT
from support.running import PATIENCE, arguments_of, eventually, is_gone, running_up, webhook
from support.workspaces import assert_same_state, build, deliver, new_workspace

from tagdrift.operations.demo import SAMPLE
from tagdrift.pipeline.stage_list import first_stale_stage
from tagdrift.pipeline.stages.evaluate import EVALUATE
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.servers import is_up
from tagdrift.weeks import Week

UNFINISHED = {"type": {"any_": ["PENDING", "RUNNING"]}}
NEVER_SOON = "0 0 29 2 *"


@pytest.fixture(scope="module")
def alerts():
    with webhook() as hook:
        yield hook


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("up") / "demo"


@pytest.fixture(scope="module")
def settings(model):
    """Each run is a process, so these spare them torch and the learned ranker."""
    return {"TAGDRIFT_ENCODER__MODEL": f"static:{model}", "TAGDRIFT_KNN__RANKER": "weighted"}


@pytest.fixture(scope="module")
def up(root, settings, alerts):
    environment = CLEAN_ENVIRONMENT | {
        **settings,
        "HF_HUB_OFFLINE": "1",
        "TAGDRIFT_UP__SCHEDULE": NEVER_SOON,
        "TAGDRIFT_COMPLIANCE__SCHEDULE": NEVER_SOON,
        "TAGDRIFT_ALERTS__WEBHOOK": alerts.address,
        "PREFECT_API_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{root.parent}/theirs.db",
    }
    with running_up(root, environment, ["demo", "--up", "--no-feed"]) as up:
        yield up
        family = up.descendants()
        up.process.send_signal(signal.SIGKILL)
        eventually(lambda: all(map(is_gone, family)))
        assert not is_up(Workspace.open(root))


@pytest.fixture
def demo(up, root, settings, environment, monkeypatch):
    environment |= settings
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    return Workspace.open(root)


def crashes_reported(alerts, run):
    return [alert["text"] for alert in alerts.received if alert["link"].endswith(run["id"])]


def assert_nothing_is_left_running(uis):
    eventually(lambda: not uis.flow_runs(state=UNFINISHED))
    eventually(
        lambda: not uis.ask_prefect("/task_runs/filter", {"task_runs": {"state": UNFINISHED}})
    )


def test_runs_from_before_are_in_both_uis_and_link_to_each_other(up, demo):
    weeks = demo.weeks()
    assert {"update all", *weeks[-8:]} <= {run["name"] for run in up.uis.flow_runs()}
    assert set(weeks[-8:]) <= {run["run_name"] for run in up.uis.mlflow_runs("generated-weeks")}
    artifact = up.uis.ask_prefect(f"/artifacts/week-{weeks[-1].lower()}/latest")
    assert f"({up.uis.mlflow}/#/experiments/" in artifact["data"]
    printed = up.output.read_text()
    for line in (
        f"Prefect  {up.uis.prefect}",
        f"Curves   {up.uis.mlflow}/#/",
        f"API      {up.api}",
    ):
        assert line in printed
    assert httpx.get(f"{up.api}/health").status_code == 200
    assert not (demo.root.parent / "theirs.db").exists()


def test_both_servers_want_the_password(up):
    experiments = f"{up.uis.mlflow}/api/2.0/mlflow/experiments/get?experiment_id=0"
    for address in (f"{up.uis.prefect}/api/admin/version", experiments):
        assert httpx.get(address).status_code == 401
        assert httpx.get(address, auth=("tagdrift", "guess")).status_code == 401
        assert httpx.get(address, auth=up.uis.auth).status_code == 200


USERS_PROGRAM = """
import os, sys
from prefect import flow
from tagdrift.flows.week import build_week

flow(lambda: build_week(sys.argv[1], "evaluate"), name="theirs", flow_run_name="theirs")()
assert not [name for name in os.environ if "PASSWORD" in name or "AUTH_STRING" in name]
"""


def test_a_users_program_is_signed_in_to_both_servers_unasked(up, demo, environment, tmp_path):
    before = up.uis.mlflow_runs("generated-weeks")
    environment |= {
        "TAGDRIFT_WORKSPACE": str(demo.root),
        "PREFECT_API_URL": f"{up.uis.prefect}/api",
        "PREFECT_HOME": str(tmp_path),
    }
    program = [sys.executable, "-c", USERS_PROGRAM, demo.weeks()[-1]]
    ran = subprocess.run(program, env=environment, capture_output=True, text=True, timeout=PATIENCE)
    assert ran.returncode == 0, ran.stderr
    assert "401" not in ran.stderr.split()
    assert "MLflow could not" not in ran.stderr
    assert up.uis.flow_runs(name={"any_": ["theirs"]})[0]["state_name"] == "Completed"
    assert up.uis.mlflow_runs("generated-weeks") != before


def test_the_gpu_limit_and_secret_blocks_are_there(up):
    assert up.uis.ask_prefect("/v2/concurrency_limits/tagdrift-gpu")["limit"] == 1
    assert up.uis.ask_prefect("/block_types/slug/secret")["name"] == "Secret"


def test_a_command_uses_the_servers_and_waits_while_one_starts_again(up, demo, environment):
    before = up.uis.mlflow_runs("generated-weeks")
    up.child("prefect").kill()
    week = demo.weeks()[-1]
    subprocess.run(
        [*TAGDRIFT, "--workspace", demo.root, "backfill", week],
        env=environment,
        check=True,
        timeout=PATIENCE,
    )
    assert "Prefect was killed" in up.output.read_text()
    (run,) = up.uis.flow_runs(name={"any_": [f"backfill {week}"]})
    assert run["state_name"] == "Completed"
    (rebuilt,) = (found for found in up.uis.mlflow_runs("generated-weeks") if found not in before)
    tags = up.uis.ask_mlflow("/runs/get", run_id=rebuilt["run_id"])["run"]["data"]["tags"]
    # The command was given no port, so it has this one from the running `up`.
    assert any(tag["value"].startswith(f"{up.uis.prefect}/runs/") for tag in tags)


def test_the_runner_sends_what_mlflow_missed_once_it_is_back(up, demo):
    before = {run["run_id"] for run in up.uis.mlflow_runs("generated-weeks")}
    up.child("mlflow").kill()
    EVALUATE.run(demo, demo.weeks()[-1], force=True)
    eventually(lambda: {run["run_id"] for run in up.uis.mlflow_runs("generated-weeks")} - before)
    eventually(lambda: len(up.uis.mlflow_runs("generated-weeks")) == len(before))


def test_a_killed_run_ends_as_crashed_with_its_week_and_is_reported_once(up, demo, alerts):
    week = demo.weeks()[-2]
    with demo.lock(week):
        run = up.uis.trigger("backfill", weeks=week)
        eventually(lambda: up.uis.flow_runs(name={"any_": [week]}, state=UNFINISHED))
        up.child("prefect.engine").kill()
    assert up.uis.ended(run)["state_name"] == "Crashed"
    assert_nothing_is_left_running(up.uis)
    assert crashes_reported(alerts, run) == [f"The run “backfill {week}” of backfill has crashed."]


def test_a_runner_killed_mid_week_ends_in_the_state_of_a_clean_build(
    up, demo, alerts, tmp_path, model
):
    late = invent_posts("2021-W01..2021-W02")
    deliver(demo, late)
    runner, run = up.child("runner"), up.uis.trigger("weekly")
    eventually(lambda: FILTER.result(WorkspaceState(demo), Week("2021-W01")), pause=0.02)
    flow = up.child("prefect.engine")
    runner.kill()
    eventually(lambda: is_gone(flow))
    assert first_stale_stage(WorkspaceState(demo), Week("2021-W02"))

    assert up.uis.ended(run)["state_name"] == "Crashed"
    weekly = {"any_": [up.uis.deployment("weekly")["id"]]}
    eventually(
        lambda: up.uis.flow_runs(deployment_id=weekly, state={"name": {"any_": ["Completed"]}})
    )
    assert_nothing_is_left_running(up.uis)
    assert len(crashes_reported(alerts, run)) == 1

    clean = new_workspace(tmp_path / "clean", model, sources=[str(demo.root / SAMPLE)])
    deliver(clean, late)
    build(clean)
    assert_same_state(demo, clean)


def test_the_password_is_in_no_arguments_log_or_link(up, demo):
    _, password = up.uis.auth
    assert not [process for process in up.descendants() if password in str(arguments_of(process))]
    search = ["grep", "-rlsF", "-f", demo.state("password"), demo.root, up.output]
    holders = set(map(Path, subprocess.run(search, capture_output=True, text=True).stdout.split()))
    assert holders == {demo.state("password"), demo.state("servers.json")}
    assert {path.stat().st_mode & 0o777 for path in holders} == {0o600}
    assert f"PASSWORD is in {demo.state('password')}" in up.output.read_text()
