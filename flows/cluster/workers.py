"""The cluster's nodes: whether they can do the work, and what a task asks of them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import ray
from prefect import Task
from prefect.settings import get_current_settings
from prefect_ray.context import remote_options
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tagdrift.errors import ServerError, SettingsError
from tagdrift.flows import PREFECT_VARIABLES
from tagdrift.flows.cluster.node_check import STAGE_SETTINGS, as_driver, objection
from tagdrift.settings.schema import Settings
from tagdrift.storage.workspace import VARIABLE, Workspace

Result = TypeVar("Result")


_LOST = (
    ray.exceptions.WorkerCrashedError,
    ray.exceptions.NodeDiedError,
    ray.exceptions.OutOfMemoryError,
)


_RETRIES = 3  # of a task whose worker dies


@dataclass(frozen=True)
class Workers:
    cpus: int  # of each task
    gpus: int
    runtime_env: dict[str, Any]

    def run(
        self, task: Task[..., Result], calls: Sequence[tuple[object, ...]], may_use_gpu: bool
    ) -> list[Result]:
        """Side by side. All of them end before one's failure is raised, so their work is kept."""
        with remote_options(
            num_cpus=self.cpus,
            num_gpus=self.gpus if may_use_gpu else 0,
            max_retries=_RETRIES,
            runtime_env=self.runtime_env,
        ):
            futures = [task.submit(*arguments) for arguments in calls]
        for future in futures:
            future.wait()
        try:
            return [future.result() for future in futures]
        except _LOST as error:
            raise ServerError(
                f"Ray's workers keep dying in `{task.name}` ({type(error).__name__}).",
                "If memory is short, raise `cluster.cpus_per_task`. What was built is kept.",
            ) from None


def enlist(workspace: Workspace) -> Workers:
    """Refuses a cluster with a node that could not work on the workspace, or not safely."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    size = task_size(workspace.settings, [node["Resources"] for node in nodes])
    workers = Workers(*size, {"env_vars": _variables(workspace)})
    ask = ray.remote(objection)
    with as_driver(workspace, str(get_current_settings().api.url)) as driver:
        answers = [
            ask.options(
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
                num_cpus=0,
                runtime_env=workers.runtime_env,
            ).remote(driver)
            for node in nodes
        ]
        for node, answer in zip(nodes, answers, strict=True):
            try:
                refusal = ray.get(answer)
            except ray.exceptions.RayError as error:
                raise ServerError(
                    f"The Ray node {node['NodeManagerHostname']} could not run tagdrift "
                    f"({type(error).__name__}).",
                    "Start Ray there from an environment with this release and its `ray` extra.",
                ) from None
            if refusal:
                raise refusal
    return workers


def task_size(settings: Settings, nodes: Sequence[Mapping[str, float]]) -> tuple[int, int]:
    """CPUs and GPUs. A task that asked for more than any node has would wait for ever."""
    with_gpus = [node for node in nodes if node.get("GPU") and settings.device != "cpu"]
    if settings.device == "cuda" and not with_gpus:
        raise SettingsError(
            "The setting `device` is cuda, but no node of the Ray cluster has a GPU.",
            "Set it to auto or cpu, or check the nodes with `ray status`.",
        )
    shares = [node["CPU"] // node["GPU"] for node in with_gpus] or [node["CPU"] for node in nodes]
    cpus = min([settings.cluster.cpus_per_task, *shares])
    return max(1, int(cpus)), int(bool(with_gpus))


def _variables(workspace: Workspace) -> dict[str, str]:
    """Ray shows these in its logs, so no other setting is sent: some are passwords."""
    overrides = tuple(f"TAGDRIFT_{table.upper()}" for table in STAGE_SETTINGS)
    return {
        **{name: value for name, value in os.environ.items() if name.upper().startswith(overrides)},
        **PREFECT_VARIABLES,
        VARIABLE: str(workspace.root),
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # no erasure reaches a node's logs
    }
