"""The flows, on a real Prefect server."""

import errno
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from datetime import timedelta
from unittest.mock import Mock

import pytest
from prefect import flow, get_client
from prefect.artifacts import Artifact
from prefect.client.schemas.filters import LogFilter
from prefect.flow_engine import run_flow
from prefect.logging.handlers import APILogHandler
from prefect.states import Scheduled
from support.invented_posts import invent_posts, text_about, with_hashtag_inside
from support.mlflow_runs import active_runs, client_of, curve_of
from support.running import webhook
from support.workspaces import (
    StageEncoder,
    assert_same_state,
    build,
    configure,
    deliver,
    new_workspace,
)

import tagdrift
from tagdrift.errors import RetrainingFailed, SettingsError, SourceError, UsageError, WorkspaceError
from tagdrift.flows.daily import daily
from tagdrift.flows.policy import deferred_failures, watched_flow
from tagdrift.flows.update import backfill, update
from tagdrift.flows.week import build_week
from tagdrift.flows.weekly import weekly
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stage_list import first_stale_stage
from tagdrift.pipeline.stages.draft import todays_drafts
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.evaluate import score_of, scores_of
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.stages.trends import TRENDS
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.tasks import policy
from tagdrift.tasks.stages import STAGE_TASKS
from tagdrift.tracking.records import is_mirrored
from tagdrift.weeks import Week, parse_weeks

POSTS = invent_posts("2021-W01..2021-W03")
VOTING = {"knn__ranker": "weighted", "knn__weeks": 3}


@pytest.fixture
def workspace(workspace):
    """The learned ranker takes time, and tests/flows/test_embedded.py takes it through a run."""
    return configure(workspace, **VOTING)


@pytest.fixture
def alerts(orchestrated):
    """What a webhook on this machine has received."""
    with webhook() as hook:
        configure(orchestrated, alerts__webhook=hook.address)
        yield hook.received


def summary():
    return Artifact.get("latest-run").data


def run_as_scheduled(flow, time):
    with get_client(sync_client=True) as client:
        due = client.create_flow_run(flow, state=Scheduled(scheduled_time=time))
        run_flow(flow, flow_run=due, parameters={})
        return client.read_flow_run(due.id)


def run_weekly_as_scheduled_in(week):
    return run_as_scheduled(weekly, Week(week).start)


def built_at(workspace, look):
    state = WorkspaceState(workspace)
    return {week: found.built_at for week in state.weeks if (found := look(state, week))}


def test_a_week_leaves_an_artifact_and_the_two_uis_link_to_each_other(orchestrated):
    deliver(orchestrated, [*POSTS, POSTS[50] | {"id": "plain", "text": "no sign"}])
    build(orchestrated, "2021-W01")
    state = build_week("2021-W02", return_state=True)

    run = active_runs(client_of(orchestrated), "tagdrift-weeks")["2021-W02"]
    assert run.data.tags["prefect.flow_run"].endswith(str(state.state_details.flow_run_id))
    text = Artifact.get("week-2021-w02").data
    for expected in ("| rows in | 41 |", "`no_hashtag` | 1 |", "**40**", "`knn`", run.info.run_id):
        assert expected in text


def test_backfill_rebuilds_its_weeks_and_rescores_those_that_draw_on_them(orchestrated):
    deliver(orchestrated, invent_posts("2021-W01..2021-W06", per_week=16))
    build(orchestrated)
    looks = [FILTER.result, lambda state, week: score_of(state, week, "knn")]
    before = [built_at(orchestrated, look) for look in looks]

    def redone():
        after = [built_at(orchestrated, look) for look in looks]
        return [
            [w for w in new if new[w] != old[w]] for old, new in zip(before, after, strict=True)
        ]

    backfill("2021-W02", force=False)
    assert redone() == [[], []]
    backfill("2021-W02")
    assert redone() == [["2021-W02"], parse_weeks("2021-W02..2021-W05")]
    assert ENCODE.result(WorkspaceState(orchestrated), Week("2021-W02")).encoded == 0
    backfill("2021-W06", from_stage="encode")
    assert ENCODE.result(WorkspaceState(orchestrated), Week("2021-W06")).encoded == 16
    assert [step for step, _ in curve_of(client_of(orchestrated))] == [2, 3, 4, 5, 6]


def test_a_backfill_from_encode_makes_the_drafts_vectors_again(orchestrated, monkeypatch):
    deliver(orchestrated, map(with_hashtag_inside, invent_posts("2021-W01", per_week=16)))
    build(orchestrated)
    encoded, encode = [], StageEncoder.encode
    monkeypatch.setattr(
        StageEncoder,
        "encode",
        lambda self, texts, *more: encoded.extend(texts) or encode(self, texts, *more),
    )
    backfill("2021-W01", from_stage="index")
    assert not encoded
    backfill("2021-W01", from_stage="encode")
    assert set(todays_drafts(WorkspaceState(orchestrated), Week("2021-W01"))["text"]) < set(encoded)


def test_two_backfills_of_one_week_at_once_end_as_a_clean_build(orchestrated, tmp_path, model):
    expected = new_workspace(tmp_path / "expected", model, **VOTING)
    for workspace in (expected, orchestrated):
        deliver(workspace, POSTS[:100])
        build(workspace)
        deliver(workspace, POSTS)
    build(expected)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda stage: backfill("2021-W03", from_stage=stage), ["filter", "encode"]))
    assert_same_state(orchestrated, expected)
    assert len(active_runs(client_of(orchestrated), "tagdrift-weeks")) == 3
    assert len(curve_of(client_of(orchestrated))) == 2


def test_weekly_takes_its_week_from_the_schedule_and_catches_up(orchestrated, alerts):
    deliver(orchestrated, invent_posts("2021-W01..2021-W04"))
    assert run_weekly_as_scheduled_in("2021-W04").name == "weekly 2021-W03"
    assert orchestrated.weeks() == parse_weeks("2021-W01..2021-W03")
    assert "**Not built: 2021-W04.**" in summary()

    deliver(orchestrated, invent_posts("2021-W01", seed=1), "late.csv")
    run_weekly_as_scheduled_in("2021-W05")
    assert FILTER.result(WorkspaceState(orchestrated), Week("2021-W01")).posts == 80
    assert scores_of(WorkspaceState(orchestrated), Week("2021-W04"))
    assert "Every week is up to date." in summary()
    assert alerts == []


def test_daily_makes_the_week_under_way_searchable(orchestrated, alerts):
    monday = [p | {"text": p["text"].replace("#Topic", "#New")} for p in POSTS[40:80]]
    deliver(orchestrated, POSTS[:40] + monday + POSTS[80:])
    run = run_as_scheduled(daily, Week("2021-W02").start + timedelta(days=1, hours=6))
    assert run.name == "daily 2021-01-11"
    suggester = tagdrift.open(orchestrated.root)
    assert suggester.weeks == ["2021-W01", "2021-W02"]
    assert "New3" in [found.hashtag for found in suggester.suggest([text_about(3)])[0]]
    assert alerts == []


def test_a_missing_week_and_sharp_falls_call_the_webhook(orchestrated, alerts):
    deliver(orchestrated, POSTS)
    build(orchestrated)
    run_weekly_as_scheduled_in("2021-W05")
    assert [(alert["kind"], alert["week"]) for alert in alerts] == [("week_missing", "2021-W04")]

    few = invent_posts("2021-W04", per_week=8)
    deliver(orchestrated, [p | {"text": p["text"].replace("#", "#new")} for p in few], "few.csv")
    run_weekly_as_scheduled_in("2021-W05")
    assert [alert["kind"] for alert in alerts[1:]] == ["posts_fell", "recall_fell"]


def test_a_refused_file_fails_the_run_after_the_rest_is_built(orchestrated, alerts):
    deliver(orchestrated, POSTS[:40])
    (orchestrated.root / "inbox/bad.csv").write_text("id,created_at\na,2021-01-05\n")
    with pytest.raises(SourceError, match=r"bad\.csv"):
        update()
    assert INDEX.result(WorkspaceState(orchestrated), Week("2021-W01"))
    (alert,) = alerts
    assert alert["kind"] == "run_failed"
    assert "/runs/flow-run/" in alert["link"]
    assert all(said in summary() for said in ("update all failed", "bad.csv", "Files not read: 1"))
    assert "up to date" not in summary()


def test_the_summary_tells_of_no_posts_of_a_mistake_and_of_a_run_under_way(orchestrated, alerts):
    update()
    assert "has no posts yet" in summary()
    with pytest.raises(UsageError):
        backfill("2021-W54")
    assert summary().startswith("## backfill 2021-W54 failed\n\n2021 has no week 54.\n\nIts weeks")
    assert alerts == []
    assert "has not finished" in watched_flow("any", "<any>")(summary)()
    assert summary().startswith(r"## \<any> completed")


def test_erase_leaves_a_run_while_up_is_running(orchestrated, tagdrift_command, monkeypatch):
    monkeypatch.setattr("tagdrift.service.building.is_up", lambda _: True)
    deliver(orchestrated, POSTS[:40])
    build(orchestrated)
    assert tagdrift_command("erase", POSTS[0]["id"], "--yes", "--json").rows[0]["posts"] == 1
    assert summary().startswith("## erase completed")


def test_a_week_is_built_inside_a_flow_of_the_users_own(orchestrated):
    deliver(orchestrated, POSTS[:80])
    flow(lambda: [build_week(week) for week in ("2021-W01", "2021-W02")], name="theirs")()
    assert scores_of(WorkspaceState(orchestrated), Week("2021-W02"))
    assert len(curve_of(client_of(orchestrated))) == 1


def test_update_reads_the_files_once_for_all_its_weeks(orchestrated, monkeypatch):
    reading = Mock(wraps=hydrate_sources)
    monkeypatch.setattr("tagdrift.tasks.data.hydrate_sources", reading)
    deliver(orchestrated, POSTS[:80])
    update()
    assert reading.call_count == 1


@pytest.fixture
def two_passes(monkeypatch):
    monkeypatch.setattr("tagdrift.flows.update._PASSES", 2)


@pytest.mark.parametrize("lost_indexes", [1, 2])
def test_update_fails_if_its_last_pass_leaves_a_week_stale(
    orchestrated, two_passes, monkeypatch, lost_indexes
):
    jobs = iter([Mock()] * lost_indexes + [INDEX.run])
    monkeypatch.setattr(INDEX, "run", lambda *given: next(jobs)(*given))
    deliver(orchestrated, POSTS[:40])
    failure = pytest.raises(WorkspaceError, match=r"2021-W01 \(index\)")
    with failure if lost_indexes == 2 else nullcontext():
        update()
    assert ("Stale from `index`: 2021-W01" in summary()) == (lost_indexes == 2)


def test_a_week_that_is_fed_all_through_a_run_is_no_failure(orchestrated, two_passes, monkeypatch):
    arrivals, run_filter = iter(POSTS[30:40]), FILTER.run

    def filter_and_feed(workspace, week, force):
        run_filter(workspace, week, force)
        post = next(arrivals)
        deliver(workspace, [post], f"{post['id']}.csv")
        hydrate_sources(workspace)  # as a run beside this one does

    monkeypatch.setattr(FILTER, "run", filter_and_feed)
    deliver(orchestrated, POSTS[:30])
    update()
    assert first_stale_stage(WorkspaceState(orchestrated), Week("2021-W01"))


def test_trends_that_fail_fail_no_week_and_are_left_for_the_next_run(
    orchestrated, monkeypatch, caplog
):
    deliver(orchestrated, POSTS[:80])
    week, text = Week("2021-W02"), POSTS[50]["text"]
    failing = Mock(side_effect=ValueError(f"cannot parse {text}"))
    with monkeypatch.context() as fault:
        fault.setattr(TRENDS, "build", failing)
        assert update(return_state=True).is_completed()

    state = WorkspaceState(orchestrated)
    assert failing.call_count == 1
    assert not TRENDS.result(state, week)
    assert scores_of(state, week)
    assert week in tagdrift.open(orchestrated.root).weeks
    assert week in active_runs(client_of(orchestrated), "tagdrift-weeks")
    assert "2021-W02 has no trends (ValueError)" in caplog.text
    assert text not in caplog.text
    APILogHandler().flush()
    with get_client(sync_client=True) as client:
        recorded = client.read_logs(LogFilter(level={"ge_": logging.WARNING}))
    assert recorded
    assert not [entry for entry in recorded if text in entry.message]

    update()
    assert TRENDS.result(WorkspaceState(orchestrated), week)


def test_a_crash_hides_no_deferred_failure(caplog):
    with suppress(KeyError), deferred_failures() as failures:
        failures.append(SourceError("a file"))
        raise KeyError
    assert set(caplog.messages) == {"a file"}


def test_one_deferred_failure_hides_none_of_another_kind(caplog):
    with pytest.raises(RetrainingFailed, match="first"), deferred_failures() as failures:
        failures += [RetrainingFailed("first"), RetrainingFailed("second"), SourceError("a file")]
    assert set(caplog.messages) == {"a file"}


def test_broken_settings_still_call_the_webhook(orchestrated, alerts):
    with (orchestrated.root / "tagdrift.toml").open("a") as settings:
        settings.write("[half a line")
    with pytest.raises(SettingsError):
        update()
    assert [alert["kind"] for alert in alerts] == ["run_failed"]


def test_with_mlflow_down_weeks_complete_and_arrive_later(orchestrated, monkeypatch):
    deliver(orchestrated, POSTS[:80])
    with socket.socket() as unanswered, monkeypatch.context() as outage:
        unanswered.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        outage.setenv("TAGDRIFT_MLFLOW__TRACKING_URI", address)
        update()
    assert scores_of(WorkspaceState(orchestrated), Week("2021-W02"))
    assert not is_mirrored(WorkspaceState(orchestrated))
    update()
    assert len(active_runs(client_of(orchestrated), "tagdrift-weeks")) == 2
    assert len(curve_of(client_of(orchestrated))) == 1


def test_retention_prunes_at_the_end_of_a_run(orchestrated):
    deliver(orchestrated, invent_posts("2021-W01..2021-W05", per_week=8))
    build(orchestrated)
    configure(orchestrated, retention__weeks=4)
    update()
    assert list(filter(WorkspaceState(orchestrated).pruned, orchestrated.weeks())) == ["2021-W01"]
    assert is_mirrored(WorkspaceState(orchestrated))
    assert len(active_runs(client_of(orchestrated), "tagdrift-weeks")) == 5


@pytest.mark.parametrize(
    ("error", "attempts"),
    [(OSError(errno.ESTALE, "stale"), 4), (OSError(errno.ENOSPC, "full"), 1), (KeyError(), 1)],
)
def test_only_transient_errors_are_retried(orchestrated, monkeypatch, error, attempts):
    calls = []

    def failing(*arguments):
        calls.append(arguments)
        raise error

    monkeypatch.setattr(FILTER, "run", failing)
    with pytest.raises(type(error)):
        STAGE_TASKS[FILTER].with_options(retry_delay_seconds=0.01)(Week("2021-W01"), False, False)
    assert len(calls) == attempts


def test_gpu_work_takes_the_only_slot(orchestrated, monkeypatch):
    monkeypatch.setattr("tagdrift.neural.devices._torch_has_gpu", lambda: True)
    orchestrated = orchestrated.with_settings({"device": "auto"})
    with get_client(sync_client=True) as client, policy.gpu_turn(orchestrated):
        assert orchestrated.lock("gpu").is_locked  # which `compare` takes too
        limit = client.read_global_concurrency_limit_by_name(policy.GPU_LIMIT)
    assert (limit.limit, limit.active_slots) == (1, 1)
