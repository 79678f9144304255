"""Real servers for tests: free ports, patience, and `tagdrift up` as a user starts it."""

import json
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psutil
from support.commands import TAGDRIFT

PATIENCE = 300  # the machine may be very busy
_TLS = httpx.create_ssl_context()  # or each poll would load every certificate again


def free_ports(count):
    with ExitStack() as held:
        listeners = [
            held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


def eventually(condition, pause=0.3):
    """What `condition` returns, once that is true. A server that is down counts as false."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if found := condition():
                return found
        time.sleep(pause)
    raise AssertionError(f"still false after {PATIENCE} s")


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def webhook():
    """On this machine. It has an `address`, and a list of what it has `received`."""

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            hook.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        hook.address, hook.received = f"http://127.0.0.1:{hook.server_port}/hook", []
        threading.Thread(target=hook.serve_forever, args=[0.02], daemon=True).start()
        yield hook
        hook.shutdown()


class Uis:
    """Prefect's and MLflow's HTTP APIs, as their UIs call them."""

    def __init__(self, prefect, mlflow, auth=None):
        self.prefect, self.mlflow, self.auth = prefect, mlflow, auth

    def ask_prefect(self, path, body=None):
        method = "GET" if body is None else "POST"
        answer = httpx.request(method, f"{self.prefect}/api{path}", json=body, **self._options)
        return answer.raise_for_status().json()

    def ask_mlflow(self, path, **query):
        answer = httpx.get(f"{self.mlflow}/api/2.0/mlflow{path}", params=query, **self._options)
        return answer.raise_for_status().json()

    def deployment(self, name):
        return self.ask_prefect(f"/deployments/name/{name}/{name}")

    def trigger(self, name, **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.ask_prefect(path, {"parameters": parameters})

    def flow_runs(self, **conditions):
        body = {"flow_runs": conditions, "sort": "EXPECTED_START_TIME_DESC"}
        return self.ask_prefect("/flow_runs/filter", body)

    def task_runs(self, run, **conditions):
        body = {"flow_runs": {"id": {"any_": [run["id"]]}}, "task_runs": conditions}
        return self.ask_prefect("/task_runs/filter", body)

    def artifact(self, run, key):
        wanted = {"key": {"any_": [key]}, "flow_run_id": {"any_": [run["id"]]}}
        (found,) = self.ask_prefect("/artifacts/filter", {"artifacts": wanted})
        return found

    def ended(self, run):
        final = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}
        return eventually(lambda: self.flow_runs(id={"any_": [run["id"]]}, state=final))[0]

    def mlflow_runs(self, experiment):
        found = self.ask_mlflow("/experiments/get-by-name", experiment_name=experiment)
        body = {"experiment_ids": [found["experiment"]["experiment_id"]]}
        answer = httpx.post(f"{self.mlflow}/api/2.0/mlflow/runs/search", json=body, **self._options)
        return [run["info"] for run in answer.raise_for_status().json().get("runs", [])]

    @property
    def _options(self):
        return {"auth": self.auth, "timeout": 60, "verify": _TLS}


@dataclass
class Up:
    process: subprocess.Popen
    output: Path
    uis: Uis
    api: str

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, argument):
        (found,) = (child for child in self.descendants() if argument in arguments_of(child))
        return found


def arguments_of(process):
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


@contextmanager
def running_up(root, environment, command=("up",)):
    ports = dict(zip(("prefect", "mlflow", "api"), free_ports(3), strict=True))
    options = [f"--{name}-port={port}" for name, port in ports.items()]
    prefect, mlflow, api = (f"http://127.0.0.1:{port}" for port in ports.values())
    output = root.with_name("terminal.txt")
    with output.open("w") as terminal:
        process = subprocess.Popen(
            [*TAGDRIFT, "--workspace", root, *command, *options],
            env={"TAGDRIFT_UP__DAILY_SCHEDULE": "0 0 29 2 *"} | environment,  # not in a test
            cwd=root.parent,
            stdout=terminal,
            stderr=terminal,
        )
    try:
        eventually(lambda: process.poll() is not None or "Ctrl-C" in output.read_text())
        assert process.poll() is None, output.read_text()
        auth = "tagdrift", (root / "state/password").read_text()
        yield Up(process, output, Uis(prefect, mlflow, auth), api)
    finally:
        process.kill()
        process.wait()
