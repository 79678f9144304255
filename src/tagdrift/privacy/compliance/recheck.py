"""Asking one platform what has become of stored posts. Nothing is changed here."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import polars as pl

from tagdrift.platforms.answers import MISSING, LookupAnswer, PlatformError, Token
from tagdrift.platforms.clients.bluesky import BlueskyClient
from tagdrift.platforms.clients.mastodon import MastodonClient, host_of
from tagdrift.platforms.clients.x_compliance import run_job
from tagdrift.platforms.spool import scan_notices
from tagdrift.posts.reasons import Reason
from tagdrift.privacy.compliance.rotation import Rotation
from tagdrift.privacy.compliance.stored_posts import other_versions
from tagdrift.sources.normalize import RawPost
from tagdrift.sources.notices import ACTIVE, DELETED
from tagdrift.sources.objects import records_of
from tagdrift.sources.options import Columns

_UNKNOWN = "unknown"  # hides a post, and never erases it
# Strongest first. These hold for every version of an edited post.
_X_REASONS = (DELETED, "protected", "suspended", "deactivated", "bounced")
_X_STEPS = 100


@dataclass
class Findings:
    statuses: dict[str, str] = field(default_factory=dict)  # only of what was answered for
    unanswered: int = 0
    stop: PlatformError | None = None


class _BudgetSpent(Exception):
    pass


def recheck(rotation: Rotation, x_token: Token) -> Findings:
    """What was found before a platform failed still counts."""
    findings = Findings()
    try:
        if rotation.platform == "x":
            _ask_in_a_job(rotation, x_token, findings)
        else:
            _look_up_again(rotation, findings)
    except PlatformError as error:
        findings.stop = error
    return findings


def _look_up_again(rotation: Rotation, findings: Findings) -> None:
    settings, requests = rotation.workspace.settings, 0
    budget = settings.compliance.max_requests

    def count_request() -> None:
        nonlocal requests
        if requests >= budget:
            raise _BudgetSpent
        requests += 1

    def split(ids: list[str]) -> Iterator[list[str]]:
        for _, some in groupby(ids, key=host_of if kind is MastodonClient else bool):
            yield from _in_batches(client.batch_size, list(some))

    kind = BlueskyClient if rotation.platform == "bluesky" else MastodonClient
    client = kind(settings.platforms, count_request)
    with closing(client), suppress(_BudgetSpent):
        for batch in rotation.batches(split, lambda: requests / budget):
            for answer in client.look_up(batch):
                if status := _status_of(answer):
                    findings.statuses[answer.listed_id] = status
                else:
                    findings.unanswered += 1


def _status_of(answer: LookupAnswer) -> str | None:
    if answer.post is None:
        return MISSING if answer.reason == MISSING else None
    record = next(records_of(answer.post, Columns()), None)
    if not isinstance(record, RawPost) or record.dropped == Reason.MALFORMED:
        return None
    return "protected" if record.dropped == Reason.NOT_PUBLIC else ACTIVE


def _ask_in_a_job(rotation: Rotation, x_token: Token, findings: Findings) -> None:
    workspace, ids, positions = rotation.workspace, list[str](), dict(rotation.positions)
    options = workspace.settings.compliance
    split = partial(_in_batches, max(1, options.x_max_ids // _X_STEPS))
    for batch in rotation.batches(split, lambda: len(ids) / options.x_max_ids):
        ids.extend(batch)
    if not ids:
        return
    with workspace.lock("sources"), workspace.lock("collected"):
        edited = other_versions(workspace, scan_notices(workspace)).filter(pl.col("id").is_in(ids))
        versions = dict(edited.group_by("id").agg("version").collect().iter_rows())
    asked = set(ids).union(*versions.values())
    try:
        wait = 60 * options.x_wait_minutes
        result = run_job(workspace.settings.platforms, x_token(), sorted(asked), wait)
    except PlatformError:
        rotation.positions, findings.unanswered = positions, len(ids)
        raise
    for post_id in ids:
        said = [result.reasons.get(version) for version in (post_id, *versions.get(post_id, ()))]
        if known := next((reason for reason in _X_REASONS if reason in said), None):
            findings.statuses[post_id] = known
        elif post_id in result.reasons and said[0] != "scrub_geo":  # no location is ever stored
            findings.statuses[post_id] = _UNKNOWN if said[0] else MISSING
        elif result.is_whole:
            findings.statuses[post_id] = ACTIVE
        else:
            findings.unanswered += 1


def _in_batches(size: int, ids: list[str]) -> Iterator[list[str]]:
    return (ids[start : start + size] for start in range(0, len(ids), size))
