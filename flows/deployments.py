"""The flows that the Prefect UI offers. Their parameters name weeks, and never a path or model."""

from contextlib import suppress
from typing import Any

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from tagdrift.flows.adapt import adapt
from tagdrift.flows.change import change
from tagdrift.flows.compliance import compliance, erase
from tagdrift.flows.daily import daily
from tagdrift.flows.parameters import hide_types
from tagdrift.flows.retrain import retrain_baselines, train_encoder
from tagdrift.flows.study import study
from tagdrift.flows.update import backfill
from tagdrift.flows.weekly import weekly
from tagdrift.storage.workspace import Workspace

DEPLOYED: tuple[Flow[..., Any], ...] = (
    weekly,
    daily,
    backfill,
    retrain_baselines,
    train_encoder,
    study,
    change,
    adapt,
    compliance,
    erase,
)

_SCHEDULE = "settings"  # tells our schedule from any that an operator adds


def schedules(workspace: Workspace) -> dict[str, str]:
    settings = workspace.settings
    return {
        weekly.name: settings.up.schedule,
        daily.name: settings.up.daily_schedule,
        compliance.name: settings.compliance.schedule,
    }


def deployment_of(
    flow: Flow[..., Any], workspace: Workspace, client: SyncPrefectClient
) -> RunnerDeployment:
    """As the settings have it, except that what an operator has paused stays paused."""
    short_id = workspace.identity.id[:8]
    name, owner = flow.name, f"workspace-{short_id}"
    existing = _read(client, f"{flow.name}/{name}")
    if existing and owner not in existing.tags:  # a shared server, and another workspace's
        name = f"{flow.name}-{short_id}"
        existing = _read(client, f"{flow.name}/{name}")
    is_active = not existing or all(
        schedule.active for schedule in existing.schedules if schedule.slug == _SCHEDULE
    )
    cron = schedules(workspace).get(flow.name)
    deployment = RunnerDeployment.from_flow(
        flow,
        name,
        schedule=Cron(cron, timezone="UTC", active=is_active, slug=_SCHEDULE) if cron else None,
        paused=bool(existing and existing.paused),
        description=(flow.description or "").partition("\n\n")[0],
        tags=[owner],
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    for field in deployment._parameter_openapi_schema.properties.values():  # it has no setter
        hide_types(field)
    return deployment


def _read(client: SyncPrefectClient, name: str) -> DeploymentResponse | None:
    with suppress(ObjectNotFound):
        return client.read_deployment_by_name(name)
    return None
