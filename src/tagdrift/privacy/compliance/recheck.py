"""Asking one platform what has become of stored posts, in rotation. No post is changed here.

Losing the rotation's positions only makes it start over.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import polars as pl
from pydantic import BaseModel, TypeAdapter, ValidationError

from tagdrift.digests import texts_digest
from tagdrift.pipeline.served_window import NothingBuilt, served_window
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.answers import MISSING, LookupAnswer, PlatformError, Token
from tagdrift.platforms.clients.bluesky import BlueskyClient
from tagdrift.platforms.clients.mastodon import MastodonClient, host_of
from tagdrift.platforms.clients.x_jobs import ComplianceJobs, JobResult
from tagdrift.platforms.spool import scan_notices
from tagdrift.posts.reasons import Reason
from tagdrift.privacy.compliance.verdicts import is_from, other_versions, stored_posts
from tagdrift.sources.normalize import RawPost
from tagdrift.sources.notices import ACTIVE, DELETED
from tagdrift.sources.objects import records_of
from tagdrift.sources.options import Columns
from tagdrift.storage.atomic import write_text
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

Batches = Callable[[list[str]], Iterator[list[str]]]
_NEWEST_WEEKS = 3

# How much of the budget may be spent when each queue ends, so that a large window starves
# no other. What the others leave goes back to the first ones.
_TURNS = (("window", 0.7), ("hidden", 0.85), ("older", 1), ("window", 1), ("hidden", 1))

_UNKNOWN = "unknown"  # hides a post, and never erases it

# Strongest first. These hold for every version of an edited post.
_X_REASONS = (DELETED, "protected", "suspended", "deactivated", "bounced")
_X_STEPS = 100


class Position(BaseModel, frozen=True):
    week: Week
    offset: int  # among the week's ids, sorted: an id itself would outlive its erasure


_POSITIONS = TypeAdapter(dict[str, Position])


class Rotation:
    """Each queue goes on from where the last run left it, and goes round at most once."""

    def __init__(self, workspace: Workspace, platform: str, hidden: set[str]) -> None:
        self.workspace, self.platform, self.hidden = workspace, platform, hidden
        self.positions: dict[str, Position] = {}
        self._path = workspace.state(f"rechecks-{platform}.json")
        with suppress(FileNotFoundError, ValidationError):
            self.positions = _POSITIONS.validate_json(self._path.read_bytes())

    def save(self) -> None:
        write_text(self._path, _POSITIONS.dump_json(self.positions).decode())

    def batches(self, split: Batches, spent: Callable[[], float]) -> Iterator[list[str]]:
        """A batch counts as done when the next is asked for. `spent` is a share of the budget."""
        served = served_weeks(self.workspace)
        older = [week for week in WorkspaceState(self.workspace).weeks if week not in served]
        queues = {
            "window": self._lap("window", served, split, lambda _: True),
            "hidden": self._lap("hidden", older, split, self.hidden.__contains__),
            "older": self._lap("older", older, split, lambda post_id: post_id not in self.hidden),
        }
        for name, share in _TURNS:
            while spent() < share and (step := next(queues[name], None)):
                yield step[0]
                self.positions[name] = step[1]

    def _lap(
        self, name: str, weeks: list[Week], split: Batches, is_wanted: Callable[[str], bool]
    ) -> Iterator[tuple[list[str], Position]]:
        """Newest week first, each batch with the position after it."""
        if not weeks or (name == "hidden" and not self.hidden):
            return
        start = self.positions.get(name)
        if not (start and start.week in weeks):
            start = Position(week=weeks[-1], offset=0)
        turn = weeks.index(start.week)
        others = [*reversed(weeks[:turn]), *reversed(weeks[turn + 1 :])]
        stretches = [(start.week, start.offset, None), *((week, 0, None) for week in others)]
        for week, first, end in [*stretches, (start.week, 0, start.offset)]:
            offsets = dict(zip(self._ids(week)[first:end], itertools.count(first + 1)))
            for batch in split(list(filter(is_wanted, offsets))):
                yield batch, Position(week=week, offset=offsets[batch[-1]])

    def _ids(self, week: Week) -> list[str]:
        with self.workspace.lock("sources"):
            posts = stored_posts(WorkspaceState(self.workspace), [week])
            ids = posts.filter(is_from(self.platform)).select(pl.col("id").unique().sort())
            return ids.collect().to_series().to_list()


def served_weeks(workspace: Workspace) -> list[Week]:
    """The newest, which count most in suggestions, and newer ones that will be served next."""
    weeks, count = WorkspaceState(workspace).weeks, workspace.settings.knn.weeks or _NEWEST_WEEKS
    try:
        first = min(served_window(workspace).full_weeks[-count:])
    except NothingBuilt:
        return weeks[-count:]
    return [week for week in weeks if week >= first]


@dataclass
class Findings:
    statuses: dict[str, str] = field(default_factory=dict)  # only of what was answered for
    unanswered: int = 0
    asked: int = 0  # in the largest of X's jobs, whose statuses may be only of the ids it named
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
    return "protected" if record.dropped in (Reason.NOT_PUBLIC, Reason.NOT_INDEXABLE) else ACTIVE


def _ask_in_a_job(rotation: Rotation, x_token: Token, findings: Findings) -> None:
    workspace, ids, positions = rotation.workspace, list[str](), dict(rotation.positions)
    options = workspace.settings.compliance
    split = partial(_in_batches, max(1, options.x_max_ids // _X_STEPS))
    for batch in rotation.batches(split, lambda: len(ids) / options.x_max_ids):
        ids.extend(batch)
    if not ids:
        return
    with workspace.lock("sources"), workspace.lock("collected"):
        edited = other_versions(workspace, scan_notices(workspace))
        versions = dict(edited.group_by("id").agg("version").collect().iter_rows())
    others = {version for post_id in ids for version in versions.get(post_id, ())}.difference(ids)
    asked = sorted({*ids, *others})
    # A job that was asked before a post was hidden must not bring it back.
    fingerprint = texts_digest([*asked, "", *sorted(rotation.hidden)])
    note, wait = workspace.state("x-job.json"), 60 * options.x_wait_minutes
    try:
        with closing(ComplianceJobs(workspace.settings.platforms, x_token(), note, wait)) as jobs:
            for result in jobs.results(asked, fingerprint):
                findings.statuses |= dict.fromkeys(ids if result.is_whole else (), ACTIVE)
                findings.statuses |= _named_in(result, versions, but=others)
                findings.asked = max(findings.asked, result.asked)
    except PlatformError:
        rotation.positions = positions
        raise
    finally:
        findings.unanswered = len(set(ids) - findings.statuses.keys())


def _named_in(result: JobResult, versions: dict[str, list[str]], but: set[str]) -> dict[str, str]:
    statuses = {}
    for post_id in (result.reasons.keys() | versions.keys()) - but:
        said = [result.reasons.get(version) for version in (post_id, *versions.get(post_id, ()))]
        if known := next((reason for reason in _X_REASONS if reason in said), None):
            statuses[post_id] = known
        elif post_id in result.reasons and said[0] != "scrub_geo":  # no location is ever stored
            statuses[post_id] = _UNKNOWN if said[0] else MISSING
    return statuses


def _in_batches(size: int, ids: list[str]) -> Iterator[list[str]]:
    return (ids[start : start + size] for start in range(0, len(ids), size))
