"""What all tasks share: their workspace, alerts, what they retry, and the limit on GPU work."""

import errno
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec, Self, TypeVar

from prefect import State, Task, get_client
from prefect.cache_policies import NO_CACHE
from prefect.concurrency.sync import concurrency
from prefect.context import FlowRunContext
from prefect.runtime import flow_run

from tagdrift.alerts import Alert, send_alert
from tagdrift.errors import TagdriftError, TransientError
from tagdrift.neural.devices import having_the_gpu, resolve_device
from tagdrift.pipeline.stage import holding_the_gpu
from tagdrift.storage.workspace import Workspace, default_root
from tagdrift.tracking.servers import find_servers

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

GPU_LIMIT = "tagdrift-gpu"
RETRY_DELAYS: list[float] = [5, 30, 120]
# What a network file system or a busy machine reports, and a moment later no longer does.
_TRANSIENT = {errno.EAGAIN, errno.EBUSY, errno.EIO, errno.ESTALE, errno.EMFILE, errno.ENFILE}


def current_workspace() -> Workspace:
    """The one that the environment names: no parameter of a flow may name a path."""
    return in_this_run(Workspace.open(default_root()))


def in_this_run(workspace: Workspace) -> Workspace:
    """So that what it writes is stamped with the flow run."""
    return replace(workspace, flow_run=flow_run.id)


def alert_about_run(workspace: Workspace, flow_run_id: object, alert: Alert) -> None:
    link = find_servers(workspace).flow_run_link(flow_run_id)
    send_alert(workspace.settings.alerts, replace(alert, link=link))


def stage_task(work: Callable[Parameters, Result]) -> Task[Parameters, Result]:
    """A task that Prefect keeps nothing of: a cached result would outlive an erasure."""

    @wraps(work)
    def without_causes(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        try:
            return work(*args, **kwargs)
        except TagdriftError as error:
            raise error from None  # Prefect stores tracebacks, and a parser's may quote a post

    return Task(
        without_causes,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_DELAYS),
        retry_delay_seconds=RETRY_DELAYS,
        retry_condition_fn=_failed_transiently,
    )


def as_task(name: str, work: Callable[[], Result]) -> Result:
    """Prefect sees neither what it is given nor its result, both of which it would walk through."""
    results = []

    def run() -> None:
        results.append(work())

    stage_task(run).with_options(name=name.partition(" ")[0], task_run_name=lambda: name)()
    return results[0]


class Refused(TagdriftError):
    """Fails a task that did all else that it could, and so holds up nothing."""

    failure: TagdriftError

    @classmethod
    def because(cls, failure: TagdriftError) -> Self:
        refused = cls(failure.cause, failure.remedy)
        refused.failure = failure
        return refused


def failures_of(task: Task[..., None], **arguments: object) -> list[TagdriftError]:
    """Runs the task, and returns what it refused, for the flow to fail with at its end."""
    try:
        task(**arguments)
    except Refused as refused:
        return [refused.failure]
    return []


@contextmanager
def gpu_turn(workspace: Workspace) -> Iterator[None]:
    """Lets one task at a time use the GPU. Work on a CPU does not wait."""
    if (run := FlowRunContext.get()) and run.detached:  # Ray has given it a GPU of its own
        with having_the_gpu():
            yield
    else:
        with _gpu_slot(workspace), holding_the_gpu(workspace):
            yield


def _gpu_slot(workspace: Workspace) -> AbstractContextManager[object]:
    """Among the server's workspaces. An embedded one dies with a killed run, slot and all."""
    on_gpu = resolve_device(workspace.settings.device) == "cuda"
    if not (on_gpu and find_servers(workspace).prefect_api):
        return nullcontext()
    with get_client(sync_client=True) as client:
        client.upsert_global_concurrency_limit_by_name(GPU_LIMIT, 1)
    return concurrency(GPU_LIMIT, strict=True, lease_duration=60)


def _failed_transiently(_task: Any, _run: Any, state: State[Any]) -> bool:
    error = state.data
    if isinstance(error, TransientError | ConnectionError | TimeoutError):
        return True
    return isinstance(error, OSError) and error.errno in _TRANSIENT
