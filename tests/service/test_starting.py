"""What `up` decides before it starts anything."""

import os
import socket
import subprocess
import sys

import pytest
from support.commands import TAGDRIFT
from support.running import free_ports
from support.workspaces import configure

from tagdrift.service.stack import Stack
from tagdrift.tracking.servers import announced, find_servers


@pytest.fixture
def up(tagdrift_command, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())  # the options are put there

    def up(*options, root=tmp_path / "new"):
        names = ("prefect", "mlflow", "api")
        ports = [f"--{name}-port={port}" for name, port in zip(names, free_ports(3), strict=True)]
        refused = tagdrift_command("--workspace", root, "up", *ports, *options)
        assert refused.status == 1
        assert not (tmp_path / "new").exists()
        return refused.err

    return up


@pytest.mark.parametrize("option", ["--prefect-port", "--mlflow-port", "--api-port"])
def test_a_port_in_use_is_named_in_one_line(up, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert up(option, port) == f"Port {port} is in use. Choose another with {option}.\n"


def test_one_port_cannot_be_given_twice(up):
    (port,) = free_ports(1)
    assert f"Port {port} is in use" in up("--prefect-port", port, "--api-port", port)


def test_other_machines_are_let_in_only_with_credentials(up):
    os.environ["TAGDRIFT_API__HOST"] = "0.0.0.0"
    assert "Set TAGDRIFT_API__TOKEN" in up()
    assert "Set TAGDRIFT_UP__PASSWORD" in up("--host", "0.0.0.0")


@pytest.mark.parametrize("name", ["prefect", "mlflow"])
def test_a_server_started_by_hand_wants_a_password_too(name, environment):
    where = ["--port", str(*free_ports(1))]
    command = [sys.executable, "-m", "tagdrift.service.hosting", name, *where]
    refused = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert refused.returncode == 1
    assert "Set TAGDRIFT_UP__PASSWORD" in refused.stderr


@pytest.mark.parametrize("schedule", ["Mondays", "0 6 * *", "0 6 31 2 *", "0 0 6 * * MON"])
def test_a_schedule_that_is_not_cron_is_refused(up, schedule):
    os.environ["TAGDRIFT_UP__SCHEDULE"] = schedule
    assert "`up.schedule`" in up()


def test_a_second_up_is_refused(workspace, environment):
    with announced(workspace, Stack(workspace).servers_in_use()):
        command = [*TAGDRIFT, "--workspace", workspace.root, "up"]
        second = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert "already running" in second.stderr
        assert find_servers(workspace).prefect_api
    assert not find_servers(workspace).prefect_api


def test_a_part_that_cannot_start_stops_the_rest_and_says_why(up, workspace):
    (nothing,) = free_ports(1)
    address = f"http://127.0.0.1:{nothing}"
    configure(workspace, prefect__api_url=f"{address}/api", mlflow__tracking_uri=address)
    os.environ["PREFECT_CLIENT_MAX_RETRIES"] = "0"
    _, cause, remedy = up(root=workspace.root).splitlines()
    assert cause.startswith("The runner stopped (status 1) as it started: The Prefect server at")
    assert remedy.endswith("runner.log.")
    assert {path.name for path in workspace.state("logs").iterdir()} == {"runner.log", "serve.log"}


def test_links_made_before_up_follow_its_ports(workspace):
    servers = find_servers(configure(workspace, up__prefect_port=4201, up__mlflow_port=5001))
    assert servers.prefect_ui == "http://127.0.0.1:4201"
    assert servers.mlflow_ui == "http://127.0.0.1:5001"


def test_the_collector_runs_only_when_the_settings_ask(workspace):
    def commands(workspace):
        return [child.arguments[2] for child in Stack(workspace).command_children()]

    assert commands(workspace) == ["runner", "serve"]
    assert commands(configure(workspace, platforms__collect__enabled=True))[2:] == ["collect"]


def test_a_runner_needs_a_server(tagdrift_command, workspace):
    assert "name no Prefect server" in tagdrift_command("-w", workspace.root, "runner").err


def test_the_supervisor_imports_nothing_heavy(environment):
    code = "import sys, tagdrift.cli.app, tagdrift.service.stack; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert not {"prefect", "mlflow", "torch", "polars", "duckdb"}.intersection(loaded.split())
