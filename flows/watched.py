"""Flows that people start, and want to hear of when they fail."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Flow, State
from prefect.client.schemas.objects import FlowRun

from tagdrift.jobs.alerts import Alert, send_alert
from tagdrift.storage.servers import find_servers
from tagdrift.tasks.policy import current_workspace

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def watched_flow(
    name: str, run_name: str | Callable[[], str]
) -> Callable[[Callable[Parameters, Result]], Flow[Parameters, Result]]:
    return lambda work: Flow(
        work,
        name=name,
        flow_run_name=run_name,
        persist_result=False,
        on_failure=[alert_on_failure],
        on_crashed=[alert_on_failure],
    )


def alert_on_failure(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    workspace = current_workspace()
    # The error itself stays in Prefect: an unforeseen one might quote a post.
    text = f"The run “{flow_run.name}” of {flow.name} has {(state.name or 'failed').lower()}."
    link = find_servers(workspace).flow_run_link(flow_run.id)
    send_alert(workspace, Alert("run_failed", text, link=link))
