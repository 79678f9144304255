from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from support.stand_ins import POSTS, bluesky_record, mastodon_status, platforms

from tagdrift.platforms.clients import connection
from tagdrift.platforms.clients.bluesky import BlueskyClient
from tagdrift.platforms.clients.mastodon import MastodonClient, is_public

MOMENT = datetime(2021, 2, 23, tzinfo=UTC)


def reasons(client, ids):
    with closing(client):
        return [answer.reason for answer in client.look_up(ids)]


def test_bluesky_resolves_handles_and_survives_a_malformed_id(server, options):
    server.handles["ann.example"] = "did:plc:ann"
    for key in "ab":
        server.bluesky_posts[f"at://did:plc:ann/{POSTS}/{key}"] = bluesky_record("#a", MOMENT)
    ids = [
        f"at://{author}/{POSTS}/{key}"
        for author, key in [
            ("did:plc:ann", "a"),
            ("Ann.example", "b"),
            ("ann.example", "c"),
            ("nobody.example", "a"),
            ("did:", "a"),
        ]
    ]
    assert reasons(BlueskyClient(options), ids) == [None, None, "missing", "error", "error"]
    assert sum("resolveHandle" in path for path, _, _ in server.requests) == 2
    assert not any("Authorization" in headers for _, _, headers in server.requests)


@pytest.mark.parametrize("has_batches", [True, False])
def test_mastodon_leaves_out_what_is_missing(server, options, has_batches):
    server.has_batches = has_batches
    server.statuses["1"] = mastodon_status("social.example", 1, MOMENT)
    ids = ["https://social.example/@ann/1", "https://Social.example/users/ann/statuses/2"]
    assert reasons(MastodonClient(options), ids) == [None, "missing"]


def test_mastodon_reads_its_reset_as_a_date(server, options, slept):
    reset = datetime.now(UTC) + timedelta(minutes=4)
    server.script = [(429, {}, {"X-RateLimit-Reset": f"{reset:%FT%T}.000Z"})]
    reasons(MastodonClient(options), ["https://social.example/@ann/1"])
    assert slept == [pytest.approx(240, abs=10)]


def test_a_failing_server_costs_only_its_own_ids(server, options, monkeypatch):
    monkeypatch.setattr(connection, "MAX_REPLY_BYTES", 1000)
    server.statuses["1"] = mastodon_status("social.example", 1, MOMENT)
    with platforms() as down, platforms() as closed:
        down.script = [(200, b" " * 2000 + b"[]", {})] * 9
        closed.script = [(302, {}, {"Location": server.url})]
        options.mastodon.servers.update({"down.example": down.url, "closed.example": closed.url})
        hosts = ["down", "closed", "social", "down"]
        ids = [f"https://{host}.example/@ann/1" for host in hosts]
        expected = ["server_down", "server_refused", None, "server_down"]
        assert reasons(MastodonClient(options), ids) == expected
        assert (len(down.requests), len(server.requests)) == (3, 1)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "social.example@127.1"])
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_list_cannot_lead_to_this_machine(server, options, scheme, host):
    ids = [f"{scheme}://{host}:{server.server_port}/@ann/1"]
    assert reasons(MastodonClient(options), ids) == ["private_address"]
    assert server.connections == 0


def test_a_listed_server_is_never_asked_in_plain_http(server, options, monkeypatch):
    monkeypatch.setattr("tagdrift.platforms.clients.mastodon.is_public", "127.0.0.1".__eq__)
    ids = [f"http://127.0.0.1:{server.server_port}/@ann/1"]
    monkeypatch.setattr(connection, "_TIMEOUT_SECONDS", 0.2)
    assert reasons(MastodonClient(options), ids) == ["server_down"]  # the stand-in speaks no TLS
    assert server.connections
    assert not server.requests


def test_a_connection_goes_to_the_address_that_was_checked(server, options):
    url = f"http://social.example:{server.server_port}"
    with closing(connection.Connection("Mastodon", url, options, address="127.0.0.1")) as pinned:
        pinned.get("api/v1/statuses/1", {})
    assert server.requests[0][2]["Host"] == f"social.example:{server.server_port}"


def test_which_addresses_are_public():
    """A pure function of the text: nothing is sent to any of these."""
    private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.16.0.1 192.168.1.1 224.0.0.1"
    private += " :: ::1 fe80::1 fec0::1 fd00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    assert not [address for address in private.split() if is_public(address)]
    assert all(map(is_public, ["93.184.216.34", "2a01:4f8::1", "64:ff9b::5db8:d822"]))
