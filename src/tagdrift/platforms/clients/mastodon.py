"""Mastodon's look-up, on the server that each id names.

Those names come from a file that anyone may have written, so they lead only to public addresses
and only over https. A server that fails costs its own ids and no others.
"""

import ipaddress
import socket
from collections.abc import Callable
from itertools import groupby
from typing import Any

import httpx

from tagdrift.platforms.answers import (
    LookupAnswer,
    PlatformError,
    answers_for,
    is_list_of,
    unanswered,
)
from tagdrift.platforms.clients.connection import Connection, Reply
from tagdrift.platforms.options import PlatformOptions

_ATTEMPTS = 3  # an old list names many servers that have closed
_LONGEST_ID = 64
_CARRY_IPV4 = list(map(ipaddress.ip_network, ("::/96", "::ffff:0:0/96", "64:ff9b::/96")))


class _Unusable(Exception):
    """With the reason that is recorded for the server's ids."""


class MastodonClient:
    batch_size = 20

    def __init__(
        self, options: PlatformOptions, before_request: Callable[[], None] | None = None
    ) -> None:
        self._before_request = before_request
        self._options = options.model_copy(update={"attempts": min(options.attempts, _ATTEMPTS)})
        self._trusted = {host.lower(): url for host, url in options.mastodon.servers.items()}
        self._open: dict[str, Connection] = {}  # at most one: ids come sorted, so by server
        self._unusable: dict[str, str] = {}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def look_up(self, ids: list[str]) -> list[LookupAnswer]:
        by_host = groupby(ids, key=host_of)
        return [answer for host, some in by_host for answer in self._ask(host, list(some))]

    def _ask(self, host: str, ids: list[str]) -> list[LookupAnswer]:
        local = {listed_id: listed_id.rpartition("/")[2][:_LONGEST_ID] for listed_id in ids}
        if host not in self._unusable:
            try:
                statuses = _statuses(self._connection(host), list(dict.fromkeys(local.values())))
                return answers_for(local, statuses)
            except PlatformError:
                self._unusable[host] = "server_down"
            except _Unusable as reason:
                self._unusable[host] = str(reason)
        return [unanswered(uri, self._unusable[host]) for uri in ids]

    def _connection(self, host: str) -> Connection:
        if host not in self._open:
            self.close()
            url, address = (self._trusted[host], None) if host in self._trusted else _locate(host)
            self._open[host] = Connection(
                "Mastodon", url, self._options, self._before_request, address=address
            )
        return self._open[host]


def host_of(post_id: str) -> str:
    return post_id.split("/")[2].lower()


def _statuses(connection: Connection, ids: list[str]) -> dict[str, dict[str, Any] | None]:
    """Only the ids that were answered for, with None for a status that was left out."""
    reply = connection.get("api/v1/statuses", {"id[]": ids})
    if reply.status in (404, 405):  # before version 4.3, statuses are asked for one by one
        replies = {key: connection.get(f"api/v1/statuses/{key}", {}) for key in ids}
        missing = [key for key, reply in replies.items() if _is_not_found(reply)]
        found = [reply for reply in replies.values() if reply.status == 200 and reply.field("id")]
        return dict.fromkeys(missing) | {str(reply.field("id")): reply.body for reply in found}
    if reply.status != 200 or not is_list_of(reply.body, "id"):
        raise _Unusable("server_refused")
    return dict.fromkeys(ids) | {str(status["id"]): status for status in reply.body}


def _is_not_found(reply: Reply) -> bool:
    """In Mastodon's own words: a proxy or a parked domain answers 404 to everything."""
    return reply.status in (404, 410) and isinstance(reply.field("error"), str)


def _locate(host: str) -> tuple[httpx.URL, str]:
    """The server's URL, and the checked address to connect to."""
    try:
        url = httpx.URL(f"https://{host}").copy_with(userinfo=b"", query=None, fragment=None)
        found = socket.getaddrinfo(url.raw_host, url.port or 443, type=socket.SOCK_STREAM)
    except (httpx.InvalidURL, OSError, ValueError, OverflowError):
        raise _Unusable("server_down") from None
    addresses = [str(entry[4][0]) for entry in found]
    if not all(map(is_public, addresses)):
        raise _Unusable("private_address")
    return url, addresses[0]


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if any(ip in network for network in _CARRY_IPV4):
            ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
        elif ip.sixtofour or ip.is_site_local or ip.is_reserved:
            return False
    return ip.is_global and not ip.is_multicast
