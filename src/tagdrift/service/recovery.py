"""Correcting Prefect's record after a kill or downtime. The workspace needs no repair."""

import logging
from collections.abc import Collection
from datetime import UTC, datetime
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun, State, StateType
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Crashed, Scheduled

from tagdrift.flows.deployments import schedules
from tagdrift.flows.liveness import note_end, noted_runs
from tagdrift.flows.watched import alert_on_failure
from tagdrift.schedules import last_tick
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)

_BEGUN = (StateType.RUNNING, StateType.CANCELLING)
_UNFINISHED = {"type": {"any_": [StateType.SCHEDULED, StateType.PENDING, *_BEGUN]}}
_CUT_SHORT = (StateType.CRASHED, StateType.CANCELLED)
_CRASHES_TO_GIVE_UP = 3  # a run that kills its runner would otherwise be started for ever
_KILLED = "Its process was killed. What it had built is kept, and the next run goes on from there."


def end_killed_run(client: SyncPrefectClient, workspace: Workspace, flow_run: UUID) -> None:
    """Also its subflows and tasks, which Prefect leaves running even when it sees the crash."""
    for run in _runs(client, id={"any_": [flow_run]}):
        _end_parts(client, run)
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
            _end_parts(client, run)
            _end(client, run)


def make_up_for_downtime(client: SyncPrefectClient, workspace: Workspace, scheduled: UUID) -> None:
    """A run does what earlier ones left undone, so it stands in for all that were missed."""
    now = datetime.now(UTC)
    past = []
    for run in _runs(
        client, deployment_id={"any_": [scheduled]}, expected_start_time={"before_": now}
    ):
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


def is_under_way(client: SyncPrefectClient, deployment: UUID) -> bool:
    return bool(_runs(client, deployment_id={"any_": [deployment]}, state=_UNFINISHED))


def _end(client: SyncPrefectClient, run: FlowRun) -> None:
    state: State[None] = Crashed(message=_KILLED)
    client.set_flow_run_state(run.id, state, force=True)
    alert_on_failure(client.read_flow(run.flow_id), run, state)


def _end_parts(client: SyncPrefectClient, run: FlowRun) -> None:
    for subflow in _runs(client, parent_flow_run_id={"any_": [run.id]}, state=_UNFINISHED):
        _end_parts(client, subflow)
        client.set_flow_run_state(subflow.id, Crashed(message=_KILLED), force=True)
    tasks = TaskRunFilter.model_validate({"flow_run_id": {"any_": [run.id]}, "state": _UNFINISHED})
    for task in client.read_task_runs(task_run_filter=tasks):
        client.set_task_run_state(task.id, Crashed(message=_KILLED), force=True)


def _runs(client: SyncPrefectClient, **conditions: object) -> list[FlowRun]:
    """The newest first, up to the server's page of 200."""
    return client.read_flow_runs(
        flow_run_filter=FlowRunFilter.model_validate(conditions),
        sort=FlowRunSort.EXPECTED_START_TIME_DESC,
    )
