"""What all flows share: signing in, notes and summaries of runs, alerts, deferred failures."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import httpx
from prefect import Flow, State, get_client
from prefect.client.schemas.objects import Flow as StoredFlow
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings
from pydantic import SecretStr

from tagdrift.alerts import Alert
from tagdrift.errors import SettingsError, TagdriftError, UsageError
from tagdrift.flows.liveness import note_end, note_start
from tagdrift.settings.document import alert_settings
from tagdrift.storage.workspace import SETTINGS, Workspace, default_root
from tagdrift.tasks.policy import alert_about_run, current_workspace
from tagdrift.tasks.summary import summed_up
from tagdrift.tracking.servers import find_servers

log = logging.getLogger(__name__)

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def sign_in() -> None:
    """A program that reports to its workspace's `tagdrift up` is signed in to it unasked.

    Prefect has read its variables by now, so its settings themselves are changed.
    """
    api = get_current_settings().api
    with suppress(TagdriftError, OSError):  # a flow's run is the place to report these
        if api.url and (found := find_servers(Workspace.open(default_root())).login_at(api.url)):
            api.auth_string = SecretStr(found)


class _SigningIn(Flow[Parameters, Result]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        sign_in()  # the workspace may have been named, or `up` started, since the import
        return super().__call__(*args, **kwargs)


def workspace_flow(
    name: str, run_name: str | Callable[[], str], **hooks: Any
) -> Callable[[Callable[Parameters, Result]], Flow[Parameters, Result]]:
    return lambda work: _SigningIn(
        work, name=name, flow_run_name=run_name, persist_result=False, **hooks
    )


def watched_flow(
    name: str, run_name: str | Callable[[], str]
) -> Callable[[Callable[Parameters, Result]], Flow[Parameters, Result]]:
    """A flow that people start, and want to hear of when it fails."""
    as_flow = workspace_flow(
        name,
        run_name,
        on_running=[_note_start],
        on_completion=[_note_end],
        on_failure=[_note_end, alert_on_failure],
        on_crashed=[alert_on_failure],  # the note stays, so that the runner ends its subflows
    )
    return lambda work: as_flow(summed_up()(work))


def run_for_command(name: str, run_name: str, work: Callable[[], Result]) -> Result:
    """A run for a command, whose paths and words may be no flow's parameters."""
    results = []

    def command() -> None:
        results.append(work())  # returned, Prefect would walk through it

    watched_flow(name, lambda: run_name)(command)()
    return results[0]


def _note_start(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    note_start(current_workspace(), flow_run.id)


def _note_end(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    note_end(current_workspace(), flow_run.id)


def alert_on_failure(
    flow: Flow[..., Any] | StoredFlow, flow_run: FlowRun, state: State[Any]
) -> None:
    signs = "interrupt signal", f"{UsageError.__name__}:"
    is_own_doing = any(sign in (state.message or "") for sign in signs)
    if is_own_doing and not flow_run.deployment_id:
        return  # someone pressed Ctrl-C or mistyped a command, and knows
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


@contextmanager
def deferred_failures() -> Iterator[list[TagdriftError]]:
    """A list for failures that hold up nothing else: the run does what it can, and fails last.

    The first is raised, and the first of each other kind is logged.
    """
    failures: list[TagdriftError] = []
    try:
        yield failures
    except Exception:
        _log(_first_of_each_kind(failures))
        raise
    if failures:
        first, *others = _first_of_each_kind(failures)
        _log(others)
        raise first


def _first_of_each_kind(failures: list[TagdriftError]) -> list[TagdriftError]:
    found: dict[tuple[type, str], TagdriftError] = {}
    for failure in failures:
        found.setdefault((type(failure), failure.remedy), failure)
    return list(found.values())


def _log(failures: list[TagdriftError]) -> None:
    for failure in failures:
        log.error("%s", failure)


def _without_traceback(record: logging.LogRecord) -> bool:
    """A mistake has its cause and remedy, which Prefect would bury under a traceback."""
    if record.exc_info and isinstance(error := record.exc_info[1], TagdriftError):
        record.msg, record.args, record.exc_info = "%s", (str(error),), None
    return True


for _logger in ("prefect.flow_runs", "prefect.task_runs"):
    logging.getLogger(_logger).addFilter(_without_traceback)
sign_in()  # a flow of the user's own starts before it calls any of ours
