"""The process that serves the deployments: it starts each of their runs as a child."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect import get_client
from prefect.runner import Runner

from tagdrift.flows.compliance import erase
from tagdrift.flows.deployments import DEPLOYED, deployment_of, schedules
from tagdrift.flows.liveness import heartbeat, noted_runs
from tagdrift.ledger.entries import pending_requests
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.service.recovery import (
    end_abandoned_runs,
    end_killed_run,
    is_under_way,
    make_up_for_downtime,
)
from tagdrift.storage.locks import is_held
from tagdrift.storage.workspace import Workspace
from tagdrift.tasks.policy import GPU_LIMIT
from tagdrift.tracking.mirror import mirror_all
from tagdrift.tracking.records import is_mirrored

log = logging.getLogger(__name__)

_RUNS_AT_ONCE = 4
_SILENCE_ALLOWED = timedelta(seconds=30)
_SECONDS_BETWEEN_TRIES = 300  # of an erasure that fails


def serve_deployments(workspace: Workspace) -> None:
    """Until a signal comes. The caller makes sure that the workspace has no other runner."""
    runner = Runner("tagdrift", query_seconds=1, limit=_RUNS_AT_ONCE, pause_on_shutdown=False)
    with get_client(sync_client=True) as client:
        client.upsert_global_concurrency_limit_by_name(GPU_LIMIT, 1)
        ids = {
            flow.name: asyncio.run(runner.aadd_deployment(deployment_of(flow, workspace, client)))
            for flow in DEPLOYED
        }
        end_abandoned_runs(client, workspace, ids.values())
        for name in schedules(workspace):
            make_up_for_downtime(client, workspace, ids[name])

    heartbeat(workspace).parent.mkdir(exist_ok=True)
    jobs = _PeriodicJobs(workspace, runner, ids[erase.name])
    _every(0.5, jobs.beat)
    _every(1, jobs.start_erasures)
    _every(5, jobs.end_killed_runs)
    _every(20, jobs.catch_mlflow_up)
    asyncio.run(runner.start(webserver=False))


class _PeriodicJobs:
    def __init__(self, workspace: Workspace, runner: Runner, erase_deployment: UUID) -> None:
        self._workspace = workspace
        self._runner = runner
        self._erase_deployment = erase_deployment
        self._erasures_due: dict[str, float] = {}
        self._found_dead: set[UUID] = set()
        self._has_mirrored = False

    def beat(self) -> None:
        polled = self._runner.last_polled
        if polled and datetime.now(UTC) - polled < _SILENCE_ALLOWED:
            heartbeat(self._workspace).touch()

    def start_erasures(self) -> None:
        """Only when seen twice, as a command or a flow carries its own request out at once."""
        now, pending = time.monotonic(), pending_requests(self._workspace)
        due = [request for request in pending if self._erasures_due.get(request, now) < now]
        self._erasures_due = {request: self._erasures_due.get(request, now) for request in pending}
        if not due or is_held(self._workspace.receipts().writer_lock):
            return
        with get_client(sync_client=True) as client:
            if not is_under_way(client, self._erase_deployment):
                parameters = {"request": due[0]}
                client.create_flow_run_from_deployment(
                    self._erase_deployment, parameters=parameters
                )
                self._erasures_due[due[0]] = now + _SECONDS_BETWEEN_TRIES

    def end_killed_runs(self) -> None:
        """Only when seen twice: Prefect reports the death of our own children, and goes first."""
        dead = {run for run, is_alive in noted_runs(self._workspace).items() if not is_alive}
        for run in dead & self._found_dead:
            with get_client(sync_client=True) as client:
                end_killed_run(client, Workspace.open(self._workspace.root), run)
        self._found_dead = dead

    def catch_mlflow_up(self) -> None:
        """The first time whatever the workspace believes, as MLflow's store may be a new one."""
        workspace = Workspace.open(self._workspace.root)
        if any(noted_runs(workspace).values()):
            return  # a run ends by doing it
        if not (self._has_mirrored and is_mirrored(WorkspaceState(workspace))):
            mirror_all(workspace)
            self._has_mirrored = True


def _every(seconds: float, job: Callable[[], None]) -> None:
    name = job.__name__

    def repeat() -> None:
        was_failing = False
        while True:
            try:
                job()
                was_failing = False
            except Exception as error:  # a server is down; the message may hold its address
                if not was_failing:
                    log.warning("%s failed (%s), and is retried.", name, type(error).__name__)
                was_failing = True
            time.sleep(seconds)

    threading.Thread(target=repeat, name=name, daemon=True).start()
