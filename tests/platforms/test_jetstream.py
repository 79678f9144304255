import logging
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice

import pytest

from tagdrift.platforms.answers import PlatformError
from tagdrift.platforms.clients import jetstream

MOMENT = datetime(2021, 2, 23, tzinfo=UTC)
V1, V2 = "/subscribe", "/xrpc/network.bsky.jetstream.subscribeEvents"


def first(count, stream, options, path=V1, cursor=None):
    collect = options.collect.model_copy(update={"url": stream.url + path})
    options = options.model_copy(update={"collect": collect})
    with closing(jetstream.follow(options, cursor)) as events:
        return list(islice(filter(None, islice(events, 40)), count))


@pytest.mark.parametrize("path", [V1, V2])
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


def test_a_cursor_that_is_too_old_is_given_up(stream, options):
    stream.post(MOMENT, "did:plc:ann", "k", "#a")
    stream.refusals = [(400, '{"error": "CursorTooOld"}')]
    assert first(1, stream, options, V2, cursor=7)[0].post
    assert ["cursor" in query for query in stream.queries] == [True, False]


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
