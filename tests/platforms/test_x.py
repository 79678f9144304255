import json
import logging
import time
import traceback
from email.utils import formatdate

import jsonschema
import pytest
from support.shared_data import shared_file
from support.stand_ins import DROP, TOKEN, platforms, x_error, x_ids, x_post, x_refusal

from tagdrift.errors import TransientError
from tagdrift.platforms.answers import PlatformError
from tagdrift.platforms.clients.x import XClient

IDS = x_ids("2021-W08", 5)
RATE_LIMITED = ("rate-limit-exceeded", "Too Many Requests")
STOPS = {
    "monthly usage cap": x_refusal(429, "usage-capped", "UsageCapExceeded", period="Monthly"),
    "daily usage cap": x_refusal(429, "usage-capped", "UsageCapExceeded", period="Daily"),
    "credits are spent": x_refusal(402, "credits", "CreditsDepleted"),
    "refused the token": x_refusal(401, "unauthorized", "Unauthorized"),
    "HTTP 403": x_refusal(403, "client-forbidden", "Client Forbidden"),
    "HTTP 400": x_refusal(400, "invalid-request", "Invalid Request", detail=f"Bad: {IDS[0]}"),
}
FAULTS = [
    x_refusal(429, *RATE_LIMITED),
    (429, {"code": 88, "message": "Rate limit exceeded"}, {}),
    x_refusal(500, "internal-error", "Internal Error"),
    x_refusal(503, "internal-error", "Service Unavailable"),
]


class Meter:
    paid = 0

    def reserve(self, posts):
        self.paid += posts
        return posts

    def release(self, posts):
        self.paid -= posts


@pytest.fixture
def meter():
    return Meter()


@pytest.fixture
def client(options, meter):
    client = XClient(options, TOKEN, meter)
    yield client
    client.close()


def outcomes(answers):
    return {answer.listed_id: (answer.outcome, answer.reason) for answer in answers}


def spoil(server):
    kinds = ["resource-not-found", "not-authorized-for-resource", "resource-unavailable", None]
    server.x_errors = dict(zip(IDS, kinds, strict=False))


def test_only_not_found_means_gone(server, client, meter):
    spoil(server)
    assert list(outcomes(client.look_up(IDS)).values()) == [
        ("gone", "not_found"),
        ("unavailable", "protected_or_suspended"),
        ("unavailable", "error"),
        ("unavailable", "missing"),
        ("found", None),
    ]
    assert meter.paid == 1


def test_a_reply_of_errors_alone_is_a_result(server, client, meter):
    spoil(server)
    assert len(client.look_up(IDS[:2])) == 2
    assert "data" not in server.x_replies[0][1]
    assert meter.paid == 0


def test_errors_of_other_objects_are_not_the_posts(server, client):
    errors = [
        x_error(IDS[0], "resource-not-found") | {"parameter": "referenced_tweets.id"},
        x_error(IDS[1], "resource-not-found") | {"section": "includes"},
        x_error(IDS[2], "") | {"type": "https://api.twitter.com/2/problems/resource-not-found"},
    ]
    server.script = [(200, {"errors": errors}, {})]
    assert [answer.outcome for answer in client.look_up(IDS[:3])] == ["unavailable"] * 2 + ["gone"]


@pytest.mark.parametrize("history", ["edit_history_tweet_ids", "edit_history_post_ids"])
def test_an_edited_post_answers_for_all_its_ids(server, client, history):
    newest = {"id": IDS[2], "text": "edited #tag", history: IDS[:3]}
    server.x_posts[IDS[0]] = newest
    answers = client.look_up(IDS[:1])
    assert {answer.listed_id: answer.post["id"] for answer in answers} == dict.fromkeys(
        IDS[:3], IDS[2]
    )


@pytest.mark.parametrize("cause", STOPS)
def test_what_waiting_cannot_fix_stops_at_once(server, client, meter, slept, cause):
    server.script = [STOPS[cause]]
    with pytest.raises(PlatformError, match=cause) as stop:
        client.look_up(IDS)
    assert not isinstance(stop.value, TransientError)
    assert len(str(stop.value).splitlines()) == 2
    assert IDS[0] not in str(stop.value)
    assert (len(server.requests), meter.paid, slept) == (1, 0, [])


def test_transient_errors_are_retried_with_growing_pauses(server, client, meter, slept):
    server.script = [*FAULTS, (502, b"<html>Bad Gateway</html>", {})]
    assert len(client.look_up(IDS)) == 5
    assert slept == [0.001 * 2**n for n in range(5)]
    assert meter.paid == 5


@pytest.mark.parametrize("step", [DROP, (200, b'{"data": [{"id"', {})])
def test_a_lost_reply_counts_as_paid(server, client, meter, step):
    server.script = [step]
    assert len(client.look_up(IDS)) == 5
    assert meter.paid == 10


def test_a_connection_that_never_opened_costs_nothing(server, client, meter):
    server.shutdown()
    server.server_close()
    with pytest.raises(TransientError, match="ConnectError"):
        client.look_up(IDS)
    assert meter.paid == 0


def test_retries_end_and_nothing_names_an_id_or_the_token(server, client, caplog):
    caplog.set_level(logging.DEBUG)
    server.script = [(503, {}, {"Link": IDS[0]}), *[DROP] * 9]
    with pytest.raises(TransientError) as fault:
        client.look_up(IDS)
    assert len(server.requests) == 6
    assert fault.value.__context__ is None
    told = caplog.text + "".join(traceback.format_exception(fault.value))
    assert IDS[0] not in told
    assert TOKEN not in told


@pytest.mark.parametrize("skew", [0, -7200, 7200])
@pytest.mark.parametrize("status", [200, 429])
def test_a_rate_limit_is_waited_out_by_the_servers_clock(server, client, slept, status, skew):
    now = int(time.time()) + skew
    headers = {
        "Date": formatdate(now, usegmt=True),
        "x-rate-limit-remaining": 0,
        "x-rate-limit-reset": now + 600,
    }
    served = (200, {"data": [x_post(IDS[0])]}, headers)
    server.script = [served if status == 200 else x_refusal(429, *RATE_LIMITED, headers)]
    client.look_up(IDS[:1])
    client.look_up(IDS[1:])
    assert slept == [pytest.approx(600, abs=5)]


def test_a_limit_of_hours_stops_the_look_ups(server, client, slept):
    server.script = [x_refusal(429, *RATE_LIMITED, {"Retry-After": 7200})]
    with pytest.raises(PlatformError, match="another 120 minutes"):
        client.look_up(IDS)
    assert not slept


def test_a_redirect_is_not_followed(server, client):
    with platforms() as other:
        server.script = [(307, {}, {"Location": f"{other.url}/2/tweets?ids={IDS[0]}"})]
        with pytest.raises(PlatformError, match="HTTP 307"):
            client.look_up(IDS)
        assert other.connections == 0


@pytest.mark.parametrize("token", [None, " ", "two\nlines", "caf\u00e9"])
def test_a_token_that_cannot_be_one_is_never_sent(options, meter, token):
    with pytest.raises(PlatformError, match="TAGDRIFT_X_TOKEN"):
        XClient(options, token, meter)


@pytest.mark.parametrize(("version", "vocabulary"), [("2.159", "tweet"), ("2.167", "post")])
def test_the_stand_in_and_the_requests_follow_the_specification(
    server, options, meter, version, vocabulary
):
    spec = json.loads(shared_file(f"reference/x-openapi-{version}.json").read_bytes())
    x = options.x.model_copy(update={"vocabulary": vocabulary})
    client = XClient(options.model_copy(update={"x": x}), TOKEN, meter)
    spoil(server)
    server.script = list(FAULTS)
    client.look_up(IDS)
    client.look_up(IDS[:2])
    client.close()

    def validator(schema):
        return jsonschema.Draft4Validator(schema | {"components": spec["components"]})

    responses = spec["paths"]["/2/tweets"]["get"]["responses"]
    for status, body, _ in [*server.x_replies, *STOPS.values()]:
        response = responses.get(str(status), responses["default"])
        validator(response["content"]["application/json"]["schema"]).validate(body)
    success = validator(responses["200"]["content"]["application/json"]["schema"])
    assert not success.is_valid({"data": [x_post(IDS[0], id=1)]})

    fields = spec["components"]["parameters"][f"{vocabulary.title()}FieldsParameter"]
    validator(fields["schema"]).validate(server.requests[0][1][fields["name"]][0].split(","))
