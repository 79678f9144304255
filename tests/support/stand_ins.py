"""Servers on loopback that answer as X, Bluesky, Mastodon and Jetstream are documented to."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from support.invented_posts import TOPICS, WORDS, text_about
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tagdrift.weeks import Week

TOKEN = "a-planted-bearer-token"
PROBLEMS = "https://api.x.com/2/problems/"
POSTS = "app.bsky.feed.post"
X_EPOCH = datetime.fromtimestamp(1_288_834_974.657, UTC)
DROP = "the connection is closed with no reply"


def x_id(moment, number=1):
    return str((moment - X_EPOCH) // timedelta(milliseconds=1) << 22 | number)


def x_ids(week, count):
    return [x_id(Week(week).start + timedelta(seconds=n + 1), n % 997 + 1) for n in range(count)]


def text_of(number):
    topic = number % TOPICS
    extra = (WORDS[number // len(WORDS) ** place % len(WORDS)] for place in range(4))
    return f"{text_about(topic)} {' '.join(extra)} #Topic{topic}"


def x_post(post_id, **fields):
    moment = X_EPOCH + timedelta(milliseconds=int(post_id) >> 22)
    return {
        "id": post_id,
        "text": text_of(int(post_id) % 1_000_003),
        "created_at": f"{moment:%FT%T}.000Z",
        "author_id": str(int(post_id) % 7 + 100),
        "edit_history_tweet_ids": [post_id],
    } | fields


def x_error(post_id, kind):
    return {
        "type": PROBLEMS + kind,
        "title": kind,
        "detail": f"Could not show the post with ids: [{post_id}].",
        "resource_type": "tweet",
        "parameter": "ids",
        "section": "data",
        "value": post_id,
    }


def x_refusal(status, kind, title, headers=None, **fields):
    body = {"type": PROBLEMS + kind, "title": title, "code": status, "message": title}
    return status, body | fields, headers or {}


def bluesky_record(text, moment, **fields):
    return {"$type": POSTS, "text": text, "createdAt": moment.isoformat(), **fields}


def mastodon_status(host, number, moment):
    return {
        "id": str(number),
        "uri": f"https://{host}/users/ann/statuses/{number}",
        "account": {"acct": "ann", "url": f"https://{host}/@ann"},
        "created_at": moment.isoformat(),
        "content": f"<p>{text_of(number)}</p>",
    }


class Platforms(ThreadingHTTPServer):
    """All three on one port. X knows every id, but for those in `x_posts` and `x_errors`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []  # for the next requests: None, DROP, a reply, or a function to call first
        self.x_posts, self.x_errors = {}, {}
        self.bluesky_posts, self.handles, self.statuses = {}, {}, {}
        self.has_batches = True  # Mastodon 4.3 and later
        self.connections = 0
        self.requests, self.asked, self.billed, self.x_replies = [], [], [], []

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        """Clients are killed on purpose."""

    def answer(self, path, query, headers):
        self.requests.append((path, query, headers))
        self.asked += query["ids"][0].split(",") if "ids" in query else []
        step = self.script.pop(0) if self.script else None
        reply = step if isinstance(step, tuple) else self._usual(path, query, headers)
        if path == "/2/tweets":
            self.x_replies.append(reply)
        if callable(step):
            step()
        return None if step == DROP else reply

    def _usual(self, path, query, headers):
        if path == "/2/tweets":
            return self._x(query["ids"][0].split(","), headers)
        if path.endswith("resolveHandle"):
            did = self.handles.get(query["handle"][0])
            return (200, {"did": did}, {}) if did else (400, {"error": "InvalidRequest"}, {})
        if path.endswith("getPosts"):
            uris = query["uris"]
            if len(uris) > 25 or not all(uri.startswith("at://did:plc:") for uri in uris):
                return 400, {"error": "InvalidRequest"}, {}
            return (
                200,
                {"posts": [self._view(uri) for uri in uris if uri in self.bluesky_posts]},
                {},
            )
        if path == "/api/v1/statuses" and self.has_batches:
            found = [
                self.statuses[post_id] for post_id in query["id[]"] if post_id in self.statuses
            ]
            return (200, found, {}) if len(query["id[]"]) <= 20 else (422, {}, {})
        status = self.statuses.get(path.rpartition("/")[2])
        return (200, status, {}) if status else (404, {"error": "Not Found"}, {})

    def _view(self, uri):
        author = {"did": uri.split("/")[2], "handle": "ann.example"}
        return {"uri": uri, "cid": "c", "author": author, "record": self.bluesky_posts[uri]}

    def _x(self, ids, headers):
        if headers.get("Authorization") != f"Bearer {TOKEN}":
            return x_refusal(401, "unauthorized", "Unauthorized")
        if len(ids) > 100:
            return x_refusal(400, "invalid-request", "Invalid Request")
        found = [post_id for post_id in ids if post_id not in self.x_errors]
        self.billed += found
        body = {
            "data": [self.x_posts.get(post_id) or x_post(post_id) for post_id in found],
            "errors": [
                x_error(post_id, kind) for post_id in ids if (kind := self.x_errors.get(post_id))
            ],
        }
        return 200, {name: items for name, items in body.items() if items}, {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        reply = self.server.answer(url.path, parse_qs(url.query), dict(self.headers))
        if reply is None:
            self.close_connection = True
            return
        status, body, headers = reply
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def platforms():
    with Platforms() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server():
    with platforms() as server:
        yield server


class Jetstream:
    """Replays `events` from the cursor, inclusive, in the version that the path asks for.

    The older server has only times, each of one event. The newer numbers its events from
    `first_number`, and takes a cursor under 1e15 for a number.
    """

    def __init__(self):
        self.events, self.queries = [], []
        self.cuts = []  # for the next connections: after how many frames each is cut
        self.refusals = []  # for the next handshakes: a status and a body
        self.sent_all = threading.Event()
        self.is_older, self.first_number = True, 1
        self.expired = 0  # how many of the events it no longer holds

    def as_one_commit(self, count):
        for event in self.events[-count:]:
            event["time_us"] = self.events[-count]["time_us"]

    def add(self, moment, did, **fields):
        time_us = int(moment.timestamp()) * 1_000_000 + len(self.events)
        self.events.append({"did": did, "time_us": time_us, **fields})

    def post(self, moment, did, key, text, created_at=None, **fields):
        record = bluesky_record(text, created_at or moment, **fields)
        commit = {"operation": "create", "collection": POSTS, "rkey": key, "record": record}
        self.add(moment, did, kind="commit", commit=commit)
        return f"at://{did}/{POSTS}/{key}"

    def delete(self, moment, did, key):
        commit = {"operation": "delete", "collection": POSTS, "rkey": key}
        self.add(moment, did, kind="commit", commit=commit)

    def account(self, moment, did, status):
        self.add(moment, did, kind="account", account={"active": False, "status": status})

    def _admit(self, connection, request):
        self.queries.append(parse_qs(urlsplit(request.path).query))
        cursor = int(self.queries[-1].get("cursor", [0])[0])
        if "/xrpc/" in request.path and 0 < cursor < self.first_number + self.expired:
            return connection.respond(400, '{"error": "CursorTooOld"}')
        return connection.respond(*self.refusals.pop(0)) if self.refusals else None

    def _stream(self, connection):
        path = urlsplit(connection.request.path)
        cursor = int(parse_qs(path.query).get("cursor", [0])[0])
        cut = self.cuts.pop(0) if self.cuts else None
        with suppress(ConnectionClosed):
            for frame in self._replay(cursor, path.path)[:cut]:
                connection.send(frame)
            if cut is not None:
                connection.socket.shutdown(socket.SHUT_WR)
            else:
                connection.ping(ack_on_close=True).wait(
                    5
                )  # answered once all before it has been read
                self.sent_all.set()
            connection.recv()

    def _replay(self, cursor, path):
        has_numbers, frames = "/xrpc/" in path or not self.is_older, []
        held = list(enumerate(self.events, self.first_number))[self.expired :]
        if cursor and has_numbers and held[-1][0] < cursor < 1e15:
            held, cursor = held[-1:], 0  # a number to come means live, and the last event is that
        if "/xrpc/" in path and self.expired and 1e15 < cursor < held[0][1]["time_us"]:
            info = {
                "$type": "network.bsky.jetstream.subscribeEvents#info",
                "name": "OutdatedCursor",
            }
            frames.append(json.dumps({"$type": "message", "payload": info}))
        for number, event in held:
            if isinstance(event, str):
                frames += [] if cursor else [event]
            elif cursor <= (number if has_numbers and cursor < 1e15 else event["time_us"]):
                frames.append(
                    self.frame(number, event | {"cursor": number} if has_numbers else event, path)
                )
        return frames

    @staticmethod
    def frame(number, event, path):
        if "/xrpc/" not in path:
            return json.dumps(event)
        moment = datetime.fromtimestamp(event["time_us"] / 1e6, UTC)
        flat = event.get("commit") or {"account": event["account"]}
        payload = {"seq": number, "did": event["did"], "time": moment.isoformat(), **flat}
        return json.dumps({"$type": "message", "payload": payload})


@pytest.fixture
def stream():
    stream = Jetstream()
    with serve(stream._stream, "127.0.0.1", 0, process_request=stream._admit) as server:
        stream.url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield stream


def settings_for(server, stream):
    """The `[platforms]` table with every address on loopback."""
    return {
        "pause_seconds": 0.001,
        "x": {"url": server.url},
        "bluesky": {"url": server.url},
        "mastodon": {"servers": {"social.example": server.url}},
        "collect": {"url": f"{stream.url}/subscribe"},
    }
