"""X's batch compliance jobs on loopback, with their files on a second server, as on X."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.stand_ins import TOKEN, x_refusal

JOBS = "/2/compliance/jobs"
SIGNED = "/bucket/ids%2F1?Signature=a%2Bb%3D&Expires=1"
MOMENT = "2021-03-01T00:00:00.000Z"


class XJobs:
    def __init__(self):
        self.results = {}  # id -> the other fields of its line
        self.extra_lines = []
        self.statuses = []  # for the next polls
        self.script = {}  # method -> the replies that the next such requests to the API get
        self.store_status = {"PUT": 200, "GET": 200}
        self.uploads, self.requests, self.transfers, self.replies = [], [], [], []
        self.url = self.store_url = None

    def say(self, reason, *ids):
        self.results |= {post_id: {"action": "delete", "reason": reason} for post_id in ids}

    def api(self, method, path, headers, body):
        self.requests.append((method, path, body))
        if self.script.get(method):
            return self.script[method].pop(0)[:2]
        if headers.get("Authorization") != f"Bearer {TOKEN}":
            return x_refusal(401, "unauthorized", "Unauthorized")[:2]
        if (method, path) not in (("POST", JOBS), ("GET", f"{JOBS}/7")):
            return x_refusal(404, "resource-not-found", "Not Found")[:2]
        status = "created" if method == "POST" else (self.statuses or ["complete"]).pop(0)
        job = {"id": "7", "type": "tweets", "status": status}
        job |= dict.fromkeys(["upload_url", "download_url"], self.store_url + SIGNED)
        job |= dict.fromkeys(["created_at", "upload_expires_at", "download_expires_at"], MOMENT)
        self.replies.append((method, {"data": job}))
        return 200, {"data": job}

    def store(self, method, path, headers, body):
        self.transfers.append(headers)
        if path != SIGNED or (method == "PUT" and headers["Content-Type"] != "text/plain"):
            return 403, b""
        if method == "PUT":
            self.uploads.append(body.decode().split())
            return self.store_status[method], b""
        named = [post_id for post_id in self.uploads[-1] if post_id in self.results]
        lines = [json.dumps({"id": post_id, **self.results[post_id]}) for post_id in named]
        return self.store_status[method], "\n".join([*lines, *self.extra_lines]).encode()


@contextmanager
def _serving(answer):
    class Handler(BaseHTTPRequestHandler):
        def reply(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = answer(self.command, self.path, dict(self.headers), sent)
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PUT = reply

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def x_jobs():
    jobs = XJobs()
    with _serving(jobs.api) as jobs.url, _serving(jobs.store) as jobs.store_url:
        yield jobs
