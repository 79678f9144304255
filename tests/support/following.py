"""Posts that are on the stand-ins and in a workspace, and compliance without Prefect."""

import json
from datetime import timedelta

import polars as pl
from support.stand_ins import POSTS, TOKEN, bluesky_record, mastodon_status, text_of

from tagdrift.ledger.hiding import hidden
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.privacy.compliance.follow import follow_notices, follow_platform
from tagdrift.privacy.compliance.verdicts import stored_posts
from tagdrift.privacy.erasure.carry_out import carry_out
from tagdrift.weeks import Week

WEEK = Week("2021-W08")


def hydrate_dump(workspace, objects, name="dump.jsonl"):
    path = workspace.root / "inbox" / name
    path.write_text("".join(json.dumps(value) + "\n" for value in objects))
    assert not hydrate_sources(workspace)


def on_bluesky(workspace, server, count, week=WEEK, did="did:plc:ann"):
    uris = [f"at://{did}/{POSTS}/{week}-{number:03}" for number in range(count)]
    for number, uri in enumerate(uris, len(server.bluesky_posts)):
        moment = week.start + timedelta(seconds=number)
        server.bluesky_posts[uri] = bluesky_record(text_of(number), moment)
    hydrate_dump(workspace, map(server._view, uris), f"{did[8:]}-{week}.jsonl")
    return uris


def on_mastodon(workspace, server, count):
    statuses = [mastodon_status("social.example", n, WEEK.start) for n in range(1, count + 1)]
    server.statuses |= {status["id"]: status for status in statuses}
    hydrate_dump(workspace, statuses, "statuses.jsonl")
    return [status["uri"] for status in statuses]


def follow(workspace, platform=None, max_share=None):
    """The jobs that the flow calls."""
    if platform:
        report = follow_platform(workspace, platform, lambda: TOKEN, max_share)
    else:
        report = follow_notices(workspace, max_share)
    if report.request:
        assert carry_out(workspace, report.request, lambda *_: 0).verified
    return report


def stored_ids(workspace):
    return set(stored_posts(WorkspaceState(workspace)).collect()["id"])


def hidden_ids(workspace):
    return set(hidden(workspace)["id"])


def is_anywhere(workspace, text):
    tables = (pl.read_parquet(path) for path in workspace.root.rglob("*.parquet"))
    notes = (path.read_text() for path in workspace.root.rglob("*.json"))
    return any(text in content for content in [*(table.write_json() for table in tables), *notes])
