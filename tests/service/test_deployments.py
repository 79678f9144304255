import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from prefect import flow as users_flow
from prefect import get_client, task
from prefect.client.schemas.filters import FlowRunFilter
from prefect.exceptions import PrefectHTTPStatusError
from prefect.flows import load_flow_from_entrypoint
from prefect.settings import get_current_settings
from prefect.states import Completed, Crashed, Pending, Running, Scheduled
from prefect.utilities.schema_tools import validate
from support.workspaces import configure, new_workspace

from tagdrift.flows.compliance import compliance, erase
from tagdrift.flows.deployments import DEPLOYED, deployment_of
from tagdrift.flows.liveness import note_end, note_start
from tagdrift.flows.update import backfill
from tagdrift.flows.weekly import weekly
from tagdrift.schedules import last_tick
from tagdrift.service.runner import end_abandoned_runs, end_orphaned_tasks, make_up_for_downtime
from tagdrift.weeks import parse_weeks


@pytest.fixture
def client(orchestrated):
    with get_client(sync_client=True) as client:
        yield client
        for deployment in client.read_deployments():
            client.delete_deployment(deployment.id)


@pytest.fixture
def deploy(client, orchestrated):
    return lambda flow, workspace=orchestrated: deployment_of(flow, workspace, client).apply()


def monday(weeks_ago):
    return last_tick("0 6 * * MON", datetime.now(UTC)) - timedelta(weeks=weeks_ago)


def add_run(client, deployment, state, at):
    run = client.create_flow_run_from_deployment(deployment, state=Scheduled(scheduled_time=at))
    client.set_flow_run_state(run.id, state, force=True)
    return run.id


def waiting(client, deployment):
    due = {
        "deployment_id": {"any_": [deployment]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "expected_start_time": {"before_": datetime.now(UTC)},
    }
    runs = client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(due))
    return [run.expected_start_time for run in runs]


@pytest.mark.parametrize("flow", DEPLOYED, ids=lambda flow: flow.name)
def test_every_parameter_is_described_and_none_can_name_a_path(client, deploy, flow):
    deployment = client.read_deployment(deploy(flow))
    assert (deployment.name, deployment.path) == (flow.name, None)
    assert deployment.entrypoint == f"{flow.fn.__module__}.{flow.fn.__name__}"
    schema = deployment.parameter_openapi_schema
    assert deployment.enforce_parameter_schema
    for name, field in schema["properties"].items():
        assert field["description"]
        for text in ("/models/mine", "../mine", "owner/model", "2021-W01/../mine"):
            assert validate({name: text}, schema, ignore_required=True)


@pytest.mark.parametrize("flow", DEPLOYED, ids=lambda flow: flow.name)
def test_a_form_names_no_type_takes_what_a_command_takes_and_shows_no_pattern(client, deploy, flow):
    schema = client.read_deployment(deploy(flow)).parameter_openapi_schema
    for name, field in schema["properties"].items():
        assert all("title" in tab for tab in field.get("anyOf", ()))

        def refusal(value, name=name):
            found = validate({name: value}, schema, ignore_required=True)
            return " ".join(error.message for error in found)

        if name in ("weeks", "earlier", "later"):
            for text in ("2021-W13\n", "2021-W8", "2021-w08 ", "2021-02-22 .. 2021W9", "2021/2/22"):
                assert parse_weeks(text)
                assert not refusal(text)
            assert refusal("W8").startswith("'W8' is not one of ['a week such as 2021-W08', ")
        elif name in ("method", "methods", "max_share"):  # as a released program may give them
            assert not refusal(None)
        assert "match" not in refusal("anything")


RELEASED_ENTRY_POINTS = {
    "tagdrift.flows.weekly.weekly": ("weekly", []),
    "tagdrift.flows.daily.daily": ("daily", []),
    "tagdrift.flows.update.backfill": ("backfill", ["weeks", "force", "from_stage"]),
    "tagdrift.flows.retrain.retrain_baselines": ("retrain", ["weeks", "methods", "force"]),
    "tagdrift.flows.retrain.train_encoder": ("train-encoder", ["weeks"]),
    "tagdrift.flows.study.study": ("study", ["weeks", "methods", "preset"]),
    "tagdrift.flows.change.change": ("change", ["earlier", "later", "subject", "method"]),
    "tagdrift.flows.adapt.adapt": ("adapt", ["earlier", "later", "method"]),
    "tagdrift.flows.compliance.compliance": ("compliance", ["max_share"]),
    "tagdrift.flows.compliance.erase": ("erase", ["request"]),
}


@pytest.mark.parametrize("entry_point", RELEASED_ENTRY_POINTS)
def test_a_deployment_that_is_already_registered_still_finds_its_flow(entry_point):
    flow = load_flow_from_entrypoint(entry_point, use_placeholder_flow=False)
    assert (flow.name, list(flow.parameters.properties)) == RELEASED_ENTRY_POINTS[entry_point]
    assert flow in DEPLOYED


@pytest.mark.parametrize("stage", ["hydrate", "filter", "encode", "index", "fit", "evaluate"])
def test_backfill_takes_and_offers_each_released_stage(stage):
    parameters = {"weeks": "2021-W01", "force": True, "from_stage": stage}
    assert backfill.validate_parameters(parameters) == parameters
    assert stage in backfill.parameters.properties["from_stage"]["enum"]


def test_the_weekly_pipeline_loads_no_research_but_its_options(environment):
    flows = "tagdrift.flows.update, tagdrift.flows.weekly, tagdrift.flows.daily"
    command = [sys.executable, "-c", f"import sys, {flows}; print(*sys.modules)"]
    loaded = subprocess.check_output(command, env=environment, text=True).split()
    research = {name for name in loaded if name.startswith("tagdrift.research.")}
    options = {name for name in research if name.endswith(".options")}
    assert "tagdrift.flows.daily" in loaded
    assert research - options <= {name.removesuffix(".options") for name in options}


def test_the_schedule_follows_the_settings_and_a_pause_stays(client, deploy, orchestrated):
    deployment = deploy(weekly)
    (schedule,) = client.read_deployment(deployment).schedules
    assert (schedule.schedule.cron, schedule.schedule.timezone) == ("0 6 * * MON", "UTC")
    assert schedule.active
    client.update_deployment_schedule(deployment, schedule.id, active=False)
    client.pause_deployment(deployment)

    again = client.read_deployment(
        deploy(weekly, configure(orchestrated, up__schedule="5 1 * * 2"))
    )
    assert again.paused
    assert [(kept.schedule.cron, kept.active) for kept in again.schedules] == [("5 1 * * 2", False)]


def test_a_missed_day_of_compliance_is_made_up_for(client, deploy, orchestrated):
    deployment = deploy(compliance)
    add_run(client, deployment, Completed(), monday(1))
    make_up_for_downtime(client, orchestrated, deployment)
    assert waiting(client, deployment) == [last_tick("0 3 * * *", datetime.now(UTC))]


def test_compliance_is_daily_and_erase_takes_only_a_request(client, deploy):
    (schedule,) = client.read_deployment(deploy(compliance)).schedules
    assert (schedule.schedule.cron, schedule.active) == ("0 3 * * *", True)
    deployment = client.read_deployment(deploy(erase))
    assert list(deployment.parameter_openapi_schema["properties"]) == ["request"]
    assert not deployment.schedules
    client.create_flow_run_from_deployment(deployment.id, parameters={"request": "0f" * 16})
    for text in ("1363811206423248897", "ann.example", "0f" * 17):
        with pytest.raises(PrefectHTTPStatusError, match="409"):
            client.create_flow_run_from_deployment(deployment.id, parameters={"request": text})


def test_two_workspaces_on_one_server_keep_their_own_deployments(deploy, tmp_path, model):
    other = new_workspace(tmp_path / "other", model)
    ours, theirs = deploy(backfill), deploy(backfill, other)
    assert ours != theirs
    assert (deploy(backfill), deploy(backfill, other)) == (ours, theirs)


@pytest.mark.parametrize(
    ("history", "is_run"),
    [
        ([], False),
        ([(Completed, 0)], False),
        ([(Completed, 6)], True),
        ([(Completed, 1), (Crashed, 0)], True),
        ([(Crashed, 0), (Completed, 0)], False),
        ([(Crashed, 0)] * 3, False),
    ],
)
def test_a_week_that_was_missed_is_run_once(client, deploy, orchestrated, history, is_run):
    deployment = deploy(weekly)
    for state, weeks_ago in history:
        add_run(client, deployment, state(), monday(weeks_ago))
    for _start in range(2):
        make_up_for_downtime(client, orchestrated, deployment)
    assert waiting(client, deployment) == ([monday(0)] if is_run else [])


def test_runs_that_came_due_during_downtime_give_way_to_one(client, deploy, orchestrated):
    deployment = deploy(weekly)
    add_run(client, deployment, Completed(), monday(6))
    for weeks_ago in (5, 4, 3):  # as far ahead as the scheduler had got
        state = Scheduled(scheduled_time=monday(weeks_ago))
        client.create_flow_run_from_deployment(deployment, state=state)
    database = get_current_settings().server.database.connection_url.get_secret_value()
    with closing(sqlite3.connect(database.partition(":///")[2], timeout=60)) as store, store:
        mark = "UPDATE flow_run SET auto_scheduled = 1 WHERE deployment_id = ?"  # no API does this
        store.execute(mark, [str(deployment)])
    make_up_for_downtime(client, orchestrated, deployment)
    assert waiting(client, deployment) == [monday(0)]


def test_a_paused_schedule_is_not_made_up_for(client, deploy, orchestrated):
    deployment = deploy(weekly)
    add_run(client, deployment, Completed(), monday(6))
    client.pause_deployment(deployment)
    make_up_for_downtime(client, orchestrated, deployment)
    assert not waiting(client, deployment)


def test_a_new_runner_ends_abandoned_runs_and_spares_living_ones(client, deploy, orchestrated):
    deployment = deploy(weekly)
    states = (Pending(), Running(), Running())
    runs = [add_run(client, deployment, state, monday(0)) for state in states]
    note_start(orchestrated, runs[2])
    end_abandoned_runs(client, orchestrated, [deployment])
    note_end(orchestrated, runs[2])
    ended = [client.read_flow_run(run).state_name for run in runs]
    assert ended == ["Crashed", "Crashed", "Running"]


def test_a_task_that_is_recorded_after_its_run_has_crashed_is_ended_too(client, deploy):
    theirs = client.create_flow_run(users_flow(lambda: None, name="theirs"), state=Crashed()).id
    crashed, running = (
        add_run(client, deploy(weekly), end, monday(0)) for end in (Crashed(), Running())
    )
    tasks = [
        client.create_task_run(task(lambda: None), run, "late", state=Running()).id
        for run in (crashed, running, theirs)
    ]
    end_orphaned_tasks(client)
    states = [client.read_task_run(found).state_name for found in tasks]
    assert states == ["Crashed", "Running", "Running"]


def test_a_task_whose_end_was_lost_is_ended_once_its_run_is_long_over(client, deploy, monkeypatch):
    run = add_run(client, deploy(weekly), Running(), monday(0))
    client.set_flow_run_state(run, Completed(), force=True)
    lost = client.create_task_run(task(lambda: None), run, "lost", state=Running()).id
    end_orphaned_tasks(client)
    assert client.read_task_run(lost).state_name == "Running"
    monkeypatch.setattr("tagdrift.service.runner._SILENCE_ALLOWED", timedelta())
    end_orphaned_tasks(client)
    assert client.read_task_run(lost).state_name == "Completed"
