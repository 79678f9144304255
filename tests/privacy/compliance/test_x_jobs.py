import json
import traceback
from contextlib import closing
from unittest.mock import Mock
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pytest
from support.following import WEEK, follow, hidden_ids, hydrate_dump, is_anywhere, stored_ids
from support.shared_data import shared_file
from support.stand_ins import TOKEN, x_ids, x_post, x_refusal
from support.workspaces import configure
from support.x_jobs import JOBS

from tagdrift.operations.backup import back_up, restore
from tagdrift.platforms.answer_cache import save_answers
from tagdrift.platforms.answers import LookupAnswer, Outcome
from tagdrift.platforms.clients.x_jobs import ComplianceJobs
from tagdrift.storage.workspace import Workspace

IDS = x_ids(WEEK, 12)


@pytest.fixture(autouse=True)
def posts(workspace):
    hydrate_dump(workspace, map(x_post, IDS))


def test_each_reason_has_its_effect_and_what_was_hidden_comes_back(workspace, x):
    workspace = configure(workspace, compliance__missing_days=1)
    reasons = ["deleted", "protected", "suspended", "bounced", "never_heard_of", None, "scrub_geo"]
    for reason, post_id in zip(reasons, IDS, strict=False):
        x.say(reason, post_id)
    x.results[IDS[7]] = {"action": "never_heard_of", "reason": "deleted", "redacted_at": "?"}
    x.statuses = ["created", "in_progress"]
    report = follow(workspace, "x")
    assert (report.checked, report.erased, report.hidden, report.stop) == (12, 1, 6, None)
    assert hidden_ids(workspace) == {*IDS[1:6], IDS[7]}
    assert not is_anywhere(workspace, IDS[0])
    assert is_anywhere(workspace, IDS[1])
    assert len(x.transfers) == 2
    assert TOKEN not in str(x.transfers)

    x.results.clear()
    assert follow(workspace, "x").restored == 6
    assert (stored_ids(workspace), hidden_ids(workspace)) == (set(IDS[1:]), set())


def test_any_id_of_an_edit_history_speaks_for_the_post(workspace, x):
    first, second, third, listed, answered = x_ids(WEEK, 17)[12:]
    history = [first, second, third]
    edited = [x_post(first), x_post(third, edit_history_tweet_ids=history)]
    hydrate_dump(workspace, [*edited, x_post(answered)], "edited.jsonl")
    save_answers(workspace, WEEK, [LookupAnswer(listed, Outcome.FOUND, post=x_post(answered))])
    x.say("deleted", second, listed)
    assert follow(workspace, "x").erased == 3
    hydrate_dump(workspace, [x_post(second)], "late.jsonl")
    assert stored_ids(workspace) == set(IDS)
    assert not any(is_anywhere(workspace, post_id) for post_id in [*history, listed])


def test_numbered_rows_of_other_origin_are_not_sent(workspace, x):
    row = {"created_at": WEEK.start.isoformat(), "text": "mine #own"}
    hydrate_dump(
        workspace, [row | {"id": post_id} for post_id in ("7", "109876543210987654")], "own.jsonl"
    )
    follow(workspace, "x")
    assert x.uploads == [sorted(IDS)]


FAULTS = {
    "has failed": lambda x: x.statuses.append("failed"),
    "has expired": lambda x: x.statuses.append("expired"),
    "is not done": lambda x: x.statuses.extend(["unheard_of"] * 99),
    "no compliance job": lambda x: x.script.update(POST=[(200, {"errors": [{}]})]),
    "lacks its id": lambda x: x.script.update(POST=[(200, {"data": {"id": "7"}})]),
    "HTTP 403": lambda x: x.script.update(POST=[x_refusal(403, "client-forbidden", "No")]),
    "HTTP 503": lambda x: x.script.update(GET=[(503, b"<html>")] * 2),
    "PUT with HTTP 403": lambda x: x.store_status.update(PUT=403),
    "GET with HTTP 404": lambda x: x.store_status.update(GET=404),
    "not https": lambda x: setattr(x, "store_url", "file://"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_job_that_goes_wrong_changes_nothing(workspace, x, cause):
    x.say("protected", IDS[0])
    follow(workspace, "x")
    x.results.clear()
    x.say("deleted", IDS[1])
    FAULTS[cause](x)
    report = follow(configure(workspace, compliance__x_wait_minutes=0.001), "x")
    assert cause in report.stop.cause
    assert "Signature" not in "".join(traceback.format_exception(report.stop))
    assert (stored_ids(workspace), hidden_ids(workspace)) == (set(IDS), {IDS[0]})


class Killed(BaseException):
    pass


def kill_before(step, workspace, monkeypatch):
    def kill(*_):
        raise Killed

    with monkeypatch.context() as patch:
        patch.setattr(ComplianceJobs, step, kill)
        with pytest.raises(Killed):
            follow(workspace, "x")


@pytest.mark.parametrize("step", ["_create", "_upload", "_wait_for"])
def test_the_job_of_a_killed_run_is_finished_by_the_next(workspace, x, monkeypatch, step):
    x.say("deleted", IDS[0])
    kill_before(step, workspace, monkeypatch)
    note = workspace.state("x-job.json")
    assert not any(secret in note.read_text() for secret in [*IDS, "Signature"])
    x.statuses = ["in_progress"] * 2
    report = follow(workspace, "x")
    assert (report.checked, report.erased, report.stop) == (12, 1, None)
    assert (len(x.jobs), len(x.uploads), note.exists()) == (1, 1, False)


def test_an_earlier_job_speaks_only_of_the_ids_that_it_names(workspace, x, monkeypatch):
    many = x_ids(WEEK, 100)[12:]
    hydrate_dump(workspace, map(x_post, many), "many.jsonl")
    x.say("protected", IDS[0])
    follow(workspace, "x")
    kill_before("_wait_for", workspace, monkeypatch)
    hydrate_dump(workspace, [x_post(x_ids(WEEK, 101)[-1])], "late.jsonl")
    x.results.clear()
    x.say("protected", *many[:11])
    x.script["POST"] = [x_refusal(402, "credits", "CreditsDepleted")]
    report = follow(workspace, "x")
    assert "HTTP 402" in report.stop.cause
    assert (hidden_ids(workspace), report.unanswered) == ({IDS[0], *many[:11]}, 90)
    assert follow(workspace, "x").restored == 1


def test_a_job_that_was_sent_other_ids_meanwhile_restores_nothing(workspace, x, monkeypatch):
    x.say("protected", IDS[0])
    follow(workspace, "x")
    kill_before("_upload", workspace, monkeypatch)
    note = workspace.state("x-job.json")
    jobs = ComplianceJobs(workspace.settings.platforms, TOKEN, note, wait_seconds=60)
    monkeypatch.setattr(jobs, "_wait_for", Mock(side_effect=Killed))
    with closing(jobs), pytest.raises(Killed):
        next(jobs.results(IDS[1:], "of other ids"))
    assert follow(workspace, "x").restored == 0
    assert hidden_ids(workspace) == {IDS[0]}


def test_a_job_that_outlasts_the_wait_is_fetched_by_the_next_run(workspace, x):
    x.say("deleted", IDS[0])
    x.statuses = ["in_progress"] * 99
    assert follow(configure(workspace, compliance__x_wait_minutes=0.001), "x").stop
    x.statuses.clear()
    assert (follow(workspace, "x").erased, len(x.jobs)) == (1, 1)


def test_a_job_whose_upload_has_lapsed_is_cancelled(workspace, x, monkeypatch):
    kill_before("_upload", workspace, monkeypatch)
    x.jobs["7"]["upload_url"] += "lapsed"
    assert follow(workspace, "x").checked == 12
    assert [job["status"] for job in x.jobs.values()] == ["failed", "complete"]


def test_a_job_whose_reply_was_lost_is_not_asked_for_twice(workspace, x):
    x.lost_replies = 1
    assert (follow(workspace, "x").checked, len(x.jobs)) == (12, 1)


def test_another_programs_job_is_waited_for_and_left_alone(workspace, x):
    other = x.add("other", "in_progress")
    x.statuses = ["in_progress"] * 99
    report = follow(configure(workspace, compliance__x_wait_minutes=0.001), "x")
    assert "busy with another" in report.stop.cause
    x.statuses = ["in_progress"] * 2
    assert follow(configure(workspace, compliance__x_wait_minutes=1), "x").checked == 12
    assert (other["status"], len(x.uploads)) == ("complete", 1)


def test_files_on_the_apis_own_host_are_sent_the_token(workspace, x):
    x.store_url = x.url
    x.results = {
        IDS[0]: {"action": "delete", "reason": "deleted"},
        IDS[1]: {"action": "scrub_geo"},
        IDS[2]: {"error": "invalid_id"},
        IDS[3]: {"action": "rehydrate"},
    }
    assert follow(workspace, "x").erased == 1
    assert hidden_ids(workspace) == {IDS[3]}


def test_an_older_backup_brings_no_hidden_post_back_before_x_does(workspace, x, tmp_path):
    x.say("protected", IDS[0])
    follow(workspace, "x")
    back_up(workspace, tmp_path / "backup")
    x.say("protected", IDS[1])
    follow(workspace, "x")
    restored = restore(tmp_path / "backup", Workspace.at(tmp_path / "restored")).workspace
    follow(restored)
    assert hidden_ids(restored) == set(IDS[:2])
    x.results.clear()
    assert follow(restored, "x").restored == 2


def test_a_damaged_result_brings_nothing_back(workspace, x):
    x.say("protected", IDS[0])
    follow(workspace, "x")
    x.results.clear()
    x.extra_lines = [f'{{"id": "{IDS[0]}", "act']
    assert follow(workspace, "x").unanswered == 12
    assert hidden_ids(workspace) == {IDS[0]}


@pytest.mark.parametrize("version", ["2.159", "2.167"])
def test_the_stand_in_and_the_requests_follow_the_specification(workspace, x, version):
    spec = json.loads(shared_file(f"reference/x-openapi-{version}.json").read_bytes())

    def validator(message):
        schema = message["content"]["application/json"]["schema"]
        return jsonschema.Draft4Validator(schema | {"components": spec["components"]})

    x.add("other", "in_progress")
    follow(workspace, "x")
    assert len({reply[:2] for reply in x.replies}) == 3
    for method, path, body in x.replies:
        check = validator(spec["paths"][path][method.lower()]["responses"]["200"])
        check.validate(body)
        assert not check.is_valid({"data": {"id": 7}})
    validator(spec["paths"][JOBS]["post"]["requestBody"]).validate(json.loads(x.requests[0][2]))
    listing = parse_qs(urlsplit(x.requests[1][1]).query)
    fields = spec["components"]["parameters"]["ComplianceJobFieldsParameter"]
    assert listing.keys() == {"type", fields["name"]}
    assert set(listing[fields["name"]][0].split(",")) <= set(fields["schema"]["items"]["enum"])
