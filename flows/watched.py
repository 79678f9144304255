"""Flows that people start, and want to hear of when they fail."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import httpx
from prefect import Flow, State, get_client
from prefect.client.schemas.objects import Flow as StoredFlow
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound

from tagdrift.alerts import Alert
from tagdrift.errors import SettingsError
from tagdrift.flows.liveness import note_end, note_start
from tagdrift.flows.signing_in import workspace_flow
from tagdrift.settings.document import alert_settings
from tagdrift.storage.workspace import SETTINGS, Workspace, default_root
from tagdrift.tasks.policy import alert_about_run, current_workspace

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def watched_flow(
    name: str, run_name: str | Callable[[], str]
) -> Callable[[Callable[Parameters, Result]], Flow[Parameters, Result]]:
    return workspace_flow(
        name,
        run_name,
        on_running=[_note_start],
        on_completion=[_note_end],
        on_failure=[_note_end, alert_on_failure],
        on_crashed=[alert_on_failure],  # the note stays, so that the runner ends its subflows
    )


def _note_start(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    note_start(current_workspace(), flow_run.id)


def _note_end(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    note_end(current_workspace(), flow_run.id)


def alert_on_failure(
    flow: Flow[..., Any] | StoredFlow, flow_run: FlowRun, state: State[Any]
) -> None:
    if not flow_run.deployment_id and "interrupt signal" in (state.message or ""):
        return  # someone pressed Ctrl-C, and knows
    try:
        workspace = current_workspace()
    except SettingsError:  # which may be just what the run failed on
        root = Path(default_root())
        workspace = Workspace(root, alert_settings(root / SETTINGS))
    # A runner knows the run as it was before it was named after its week.
    with suppress(httpx.HTTPError, ObjectNotFound), get_client(sync_client=True) as client:
        flow_run = client.read_flow_run(flow_run.id)
    # The error itself stays in Prefect: an unforeseen one might quote a post.
    text = f"The run “{flow_run.name}” of {flow.name} has {(state.name or 'failed').lower()}."
    alert_about_run(workspace, flow_run.id, Alert("run_failed", text))
