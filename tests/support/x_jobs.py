"""X's batch compliance jobs on loopback, as its OpenAPI files and its integration guide say.

Their files are on a second server. With `store_url = url` they are the API's own, as the newer
guide has it, and need the token.
"""

import json
from contextlib import contextmanager
from urllib.parse import urlsplit

from support.loopback import serving
from support.stand_ins import TOKEN, x_refusal

JOBS = "/2/compliance/jobs"
SIGNED = "/bucket/ids%2F1?Signature=a%2Bb%3D&Expires=1&job="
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
        self.jobs, self._uploaded = {}, {}
        self.lost_replies = 0  # of the next jobs that are made

    def say(self, reason, *ids):
        self.results |= {post_id: {"action": "delete", "reason": reason} for post_id in ids}

    def add(self, name, status="created"):
        job_id = str(7 + len(self.jobs))
        job = {"id": job_id, "name": name, "type": "tweets", "status": status}
        job |= dict.fromkeys(["upload_url", "download_url"], self.store_url + SIGNED + job_id)
        job |= dict.fromkeys(["created_at", "upload_expires_at", "download_expires_at"], MOMENT)
        self.jobs[job_id] = job
        return job

    def api(self, method, path, headers, body):
        self.requests.append((method, path, body))
        if self.script.get(method):
            return self.script[method].pop(0)[:2]
        if headers.get("Authorization") != f"Bearer {TOKEN}":
            return x_refusal(401, "unauthorized", "Unauthorized")[:2]
        if path.startswith(SIGNED):
            return self.store(method, path, headers, body)
        path = urlsplit(path).path
        active = [job for job in self.jobs.values() if job["status"] in ("created", "in_progress")]
        if (method, path) == ("POST", JOBS):
            if active:
                return x_refusal(409, "conflict", "Conflict")[:2]
            data = self.add(json.loads(body)["name"])
            if self.lost_replies:
                self.lost_replies -= 1
                return 504, b""
        elif path == JOBS:
            data = [dict(job) for job in self.jobs.values()]
            for job in active:
                self._go_on(job)
        elif not (data := self.jobs.get(path.removeprefix(f"{JOBS}/"))):
            return x_refusal(404, "resource-not-found", "Not Found")[:2]
        elif method == "DELETE":
            data["status"] = "failed"
        else:
            self._go_on(data)
        reply = json.loads(json.dumps({"data": data}))
        self.replies.append((method, JOBS if path == JOBS else JOBS + "/{id}", reply))
        return 200, reply

    def _go_on(self, job):
        if job["status"] != "complete" and (job["id"] in self._uploaded or job["name"] == "other"):
            job["status"] = (self.statuses or ["complete"]).pop(0)

    def store(self, method, path, headers, body):
        self.transfers.append(headers)
        job = self.jobs.get(path.removeprefix(SIGNED))
        if not job or (method == "PUT" and headers["Content-Type"] != "text/plain"):
            return 403, b""
        if self.store_status[method] != 200:
            return self.store_status[method], b""
        if method == "PUT":
            self.uploads.append(body.decode().split())
            self._uploaded[job["id"]], job["status"] = self.uploads[-1], "in_progress"
            return 200, b""
        named = [post_id for post_id in self._uploaded[job["id"]] if post_id in self.results]
        lines = [json.dumps({"id": post_id, **self.results[post_id]}) for post_id in named]
        return 200, "\n".join([*lines, *self.extra_lines]).encode()


@contextmanager
def x_jobs():
    jobs = XJobs()
    with serving(jobs.api) as jobs.url, serving(jobs.store) as jobs.store_url:
        yield jobs
