import logging
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from tagdrift.platforms.answers import PlatformError
from tagdrift.platforms.clients import jetstream

MOMENT = datetime(2021, 2, 23, tzinfo=UTC)
V1, V2 = "/subscribe", "/xrpc/network.bsky.jetstream.subscribeEvents"


def first(count, stream, options, path=V1, last=None):
    collect = options.collect.model_copy(update={"url": stream.url + path})
    options = options.model_copy(update={"collect": collect})
    with closing(jetstream.follow(options, last)) as events:
        return list(islice(filter(None, islice(events, 40)), count))


@pytest.fixture(params=["older", "newer", "version 2"])
def path(request, stream):
    stream.is_older = request.param == "older"
    return V2 if request.param == "version 2" else V1


def keys(events):
    return [
        (event.deleted_id or event.post.get("commit", event.post)["rkey"])[-1] for event in events
    ]


def test_each_event_comes_once_through_cuts_and_refusals(stream, options, path, caplog):
    caplog.set_level(logging.DEBUG)
    uris = [stream.post(MOMENT, "did:plc:ann", f"k{n}", "#a", langs=["en"]) for n in range(6)]
    stream.delete(MOMENT, "did:plc:ann", "k1")
    stream.account(MOMENT, "did:plc:ann", "deactivated")
    stream.cuts, stream.refusals = [3, 0, 2], [(503, "busy")]
    events = first(8, stream, options, path)
    assert len({event.cursor for event in events}) == 8
    assert [event.languages for event in events if event.post] == [("en",)] * 6
    assert (events[6].deleted_id, events[7].account_status) == (uris[1], "deactivated")
    assert stream.queries[-1]["cursor"] == [str(events[3].cursor)]
    ours = [record for record in caplog.records if not record.name.startswith("websockets.server")]
    assert not [record for record in ours if "did:plc" in record.getMessage()]


def test_a_broken_frame_costs_only_itself(stream, options):
    stream.events += ["{", "[]", '{"did": "d", "time_us": 1e99}', "[" * 100_000]
    stream.post(MOMENT, "did:plc:ann", "k", "#a")
    assert [bool(event.post) for event in first(5, stream, options)] == [False] * 4 + [True]


def commit_of_three(stream):
    stream.is_older = False
    stream.post(MOMENT, "did:plc:ann", "a", "#a")
    stream.post(MOMENT, "did:plc:ann", "b", "#a")
    stream.delete(MOMENT, "did:plc:ann", "c")
    stream.as_one_commit(3)
    stream.post(MOMENT, "did:plc:ben", "d", "#a")


@pytest.mark.parametrize("version", [V1, V2])
def test_resuming_inside_a_commit_loses_and_repeats_nothing(stream, options, version):
    commit_of_three(stream)
    stream.cuts = [1, 2, 2]
    assert keys(first(4, stream, options, version)) == [*"abcd"]
    assert [query.get("cursor") for query in stream.queries] == [None, ["1"], ["2"], ["3"]]


@pytest.mark.parametrize("first_number", [2, 1000])
def test_a_server_that_numbers_anew_is_asked_by_time(stream, options, path, first_number, caplog):
    for key in "abcd":
        stream.post(MOMENT, "did:plc:ann", key, "#a")
    heard_at = first(2, stream, options, path)[1].seen_at
    stream.first_number = first_number
    for number in (2, 500):
        assert keys(first(3, stream, options, path, jetstream.Place(number, heard_at))) == [*"bcd"]
    assert not caplog.messages


@pytest.mark.parametrize("expired", [0, 2])
def test_a_gap_is_told_from_the_stream(stream, options, path, caplog, expired):
    for hours, key in enumerate("abcd"):
        stream.post(MOMENT + timedelta(hours=hours), "did:plc:ann", key, "#a")
    (last,) = first(1, stream, options, path)
    stream.expired = expired
    rest = "cd" if expired else "bcd"
    assert keys(first(len(rest), stream, options, path, last.place)) == [*rest]
    gaps = [text for text in caplog.messages if "from 2021-02-23 00:00 to 2021-02-23 02:00" in text]
    assert len(gaps) == len(caplog.messages) == bool(expired)


def test_the_servers_remarks_are_not_events():
    assert not jetstream.parse_frame('{"$type": "error", "error": "ConsumerTooSlow"}')


def test_a_silent_connection_is_opened_again(stream, options, monkeypatch):
    monkeypatch.setattr(jetstream, "SILENCE_SECONDS", 0)
    monkeypatch.setattr(jetstream, "_TICK_SECONDS", 0.01)
    with closing(jetstream.follow(options, None)) as events:
        assert list(islice(events, 3)) == [None] * 3
    assert len(stream.queries) == 3


def test_a_wrong_address_is_not_tried_for_ever(stream, options):
    stream.refusals = [(404, "no")]
    with pytest.raises(PlatformError, match="HTTP 404"):
        first(1, stream, options)
