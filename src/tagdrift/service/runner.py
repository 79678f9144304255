"""The process that serves the deployments, and corrects Prefect's record after a kill or downtime.

It starts each run as a child. The workspace itself needs no repair.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun, State, StateType
from prefect.client.schemas.sorting import FlowRunSort
from prefect.runner import Runner
from prefect.states import Completed, Crashed, Scheduled

from tagdrift.flows.compliance import erase
from tagdrift.flows.deployments import DEPLOYED, deployment_of, schedules
from tagdrift.flows.liveness import heartbeat, note_end, noted_runs
from tagdrift.flows.policy import alert_on_failure
from tagdrift.flows.week import build_week
from tagdrift.ledger.entries import pending_requests
from tagdrift.pipeline.exports import prepare_encoder
from tagdrift.pipeline.intake.files import has_live_posts
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.schedules import last_tick
from tagdrift.storage.locks import is_held
from tagdrift.storage.workspace import Workspace
from tagdrift.tasks.policy import GPU_LIMIT
from tagdrift.tracking.failures import MirrorFailure, diagnose
from tagdrift.tracking.mirror import held_runs, mirror_all
from tagdrift.tracking.records import is_mirrored

log = logging.getLogger(__name__)

_RUNS_AT_ONCE = 4
_SILENCE_ALLOWED = timedelta(seconds=30)
_SECONDS_BETWEEN_TRIES = 300  # of an erasure that fails, or a mirror that needs mending
_BEGUN = (StateType.RUNNING, StateType.CANCELLING)
_UNFINISHED = {"type": {"any_": [StateType.SCHEDULED, StateType.PENDING, *_BEGUN]}}
_CUT_SHORT = (StateType.CRASHED, StateType.CANCELLED)
_CRASHES_TO_GIVE_UP = 3  # a run that kills its runner would otherwise be started for ever
_KILLED = "Its process was killed. What it had built is kept, and the next run goes on from there."
_END_LOST = "Prefect did not record how it ended. See its flow run."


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
    _every(5, jobs.prepare_for_live_posts)
    _every(20, jobs.catch_mlflow_up)
    asyncio.run(runner.start(webserver=False))


class _PeriodicJobs:
    def __init__(self, workspace: Workspace, runner: Runner, erase_deployment: UUID) -> None:
        self._workspace, self._runner = workspace, runner
        self._erase = erase_deployment
        self._erasures_due: dict[str, float] = {}
        self._found_dead: set[UUID] = set()
        self._held: set[str] | None = None
        self._mirror_failure: MirrorFailure | None = None
        self._mirror_due = 0.0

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
            if not _runs(client, deployment_id={"any_": [self._erase]}, state=_UNFINISHED):
                client.create_flow_run_from_deployment(self._erase, parameters={"request": due[0]})
                self._erasures_due[due[0]] = now + _SECONDS_BETWEEN_TRIES

    def end_killed_runs(self) -> None:
        """Only when seen twice: Prefect reports the death of our own children, and goes first."""
        dead = {run for run, is_alive in noted_runs(self._workspace).items() if not is_alive}
        with get_client(sync_client=True) as client:
            for run in dead & self._found_dead:
                end_killed_run(client, Workspace.open(self._workspace.root), run)
            end_orphaned_tasks(client)
        self._found_dead = dead

    def prepare_for_live_posts(self) -> None:
        """A server without torch cannot, and must not have to wait for the first run."""
        if has_live_posts(self._workspace) and not self._workspace.encoders().manifest_names():
            prepare_encoder(Workspace.open(self._workspace.root))

    def catch_mlflow_up(self) -> None:
        """Whatever the workspace believes: the store may be new, or a run deleted in the UI."""
        workspace = Workspace.open(self._workspace.root)
        if any(noted_runs(workspace).values()) or time.monotonic() < self._mirror_due:
            return  # a run ends by doing it
        try:
            self._mirror(workspace)
        except Exception as error:
            before, self._mirror_failure = self._mirror_failure, diagnose(error)
            if not (before == self._mirror_failure and before.remedy):
                raise
            log.warning("%s", before)
            self._mirror_due = time.monotonic() + _SECONDS_BETWEEN_TRIES
        else:
            self._mirror_failure = None

    def _mirror(self, workspace: Workspace) -> None:
        held = held_runs(workspace)
        if held != self._held or not is_mirrored(WorkspaceState(workspace)):
            mirror_all(workspace)
            # Until it finds nothing to do, as a run may be deleted while it works.
            self._held = held if held == held_runs(workspace) else None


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


def end_killed_run(client: SyncPrefectClient, workspace: Workspace, flow_run: UUID) -> None:
    """Also its subflows, which Prefect leaves running even when it sees the crash."""
    for run in _runs(client, id={"any_": [flow_run]}):
        _end_subflows(client, run)
        if run.state_type in _BEGUN:
            _end(client, run)
    note_end(workspace, flow_run)


def end_abandoned_runs(
    client: SyncPrefectClient, workspace: Workspace, deployments: Collection[UUID]
) -> None:
    """Those that an earlier runner took, some before they could leave a note."""
    noted = noted_runs(workspace)
    taken = {"type": {"any_": [StateType.PENDING, *_BEGUN]}}
    for run in _runs(client, deployment_id={"any_": list(deployments)}, state=taken):
        if not noted.get(run.id):
            _end_subflows(client, run)
            _end(client, run)


def end_orphaned_tasks(client: SyncPrefectClient) -> None:
    """Those that are still shown as running after their flow run has ended.

    Prefect records tasks in batches. So one may first appear after its run was killed, and a
    server that is killed loses the ends that it had not written yet.
    """
    ours = FlowFilter.model_validate(
        {"name": {"any_": [flow.name for flow in (*DEPLOYED, build_week)]}}
    )
    unfinished = TaskRunFilter.model_validate({"state": _UNFINISHED})

    def end_those_of(runs: list[StateType], state: State[None], **conditions: object) -> None:
        ended = FlowRunFilter.model_validate({"state": {"type": {"any_": runs}}, **conditions})
        for task in client.read_task_runs(
            flow_filter=ours, flow_run_filter=ended, task_run_filter=unfinished
        ):
            client.set_task_run_state(task.id, state.fresh_copy(), force=True)

    long_ago = {"before_": datetime.now(UTC) - _SILENCE_ALLOWED}
    end_those_of([*_CUT_SHORT], Crashed(message=_KILLED))
    end_those_of([StateType.FAILED], Crashed(message=_END_LOST), end_time=long_ago)
    end_those_of([StateType.COMPLETED], Completed(message=_END_LOST), end_time=long_ago)


def make_up_for_downtime(client: SyncPrefectClient, workspace: Workspace, scheduled: UUID) -> None:
    """A run does what earlier ones left undone, so it stands in for all that were missed."""
    now = datetime.now(UTC)
    past = []
    until_now = {"before_": now}
    for run in _runs(client, deployment_id={"any_": [scheduled]}, expected_start_time=until_now):
        if run.auto_scheduled and run.state_type is StateType.SCHEDULED:
            client.delete_flow_run(run.id)
        else:
            past.append(run)
    past.sort(key=lambda run: (run.expected_start_time, run.created))

    deployment = client.read_deployment(scheduled)
    if deployment.paused or not any(schedule.active for schedule in deployment.schedules):
        return
    due = last_tick(schedules(workspace)[client.read_flow(deployment.flow_id).name], now)
    done_until = (past[-1].expected_start_time if past else deployment.created) or now
    endings = [run.state_type for run in past[-_CRASHES_TO_GIVE_UP:]]
    keeps_crashing = endings == [StateType.CRASHED] * _CRASHES_TO_GIVE_UP
    was_cut_short = bool(endings) and endings[-1] in _CUT_SHORT and not keeps_crashing
    if done_until < due or was_cut_short:
        log.info("The last %s run was missed or cut short, so one starts now.", deployment.name)
        state: State[None] = Scheduled(scheduled_time=max(due, done_until))
        client.create_flow_run_from_deployment(scheduled, state=state)


def _end(client: SyncPrefectClient, run: FlowRun) -> None:
    state: State[None] = Crashed(message=_KILLED)
    client.set_flow_run_state(run.id, state, force=True)
    alert_on_failure(client.read_flow(run.flow_id), run, state)


def _end_subflows(client: SyncPrefectClient, run: FlowRun) -> None:
    for subflow in _runs(client, parent_flow_run_id={"any_": [run.id]}, state=_UNFINISHED):
        _end_subflows(client, subflow)
        client.set_flow_run_state(subflow.id, Crashed(message=_KILLED), force=True)


def _runs(client: SyncPrefectClient, **conditions: object) -> list[FlowRun]:
    """The newest first, up to the server's page of 200."""
    wanted = FlowRunFilter.model_validate(conditions)
    return client.read_flow_runs(flow_run_filter=wanted, sort=FlowRunSort.EXPECTED_START_TIME_DESC)
