"""Acting on notices and re-checks, unless they are too many to believe."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime

import polars as pl

from tagdrift.errors import TagdriftError
from tagdrift.ledger.hiding import hidden, hide, unhide
from tagdrift.ledger.manifest import Request
from tagdrift.ledger.requests import queue, queue_tombstones
from tagdrift.ledger.tombstones import timed_id
from tagdrift.pipeline.intake.files import has_notices
from tagdrift.pipeline.stages.index import INDEX, index_name
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.answers import MISSING, PLATFORMS, Token
from tagdrift.platforms.spool import record_notices
from tagdrift.posts.identity import is_issued, plain_ids
from tagdrift.privacy.compliance.recheck import Rotation, recheck, served_weeks
from tagdrift.privacy.compliance.verdicts import (
    Verdicts,
    deleted_since_pruned,
    post_key,
    stored_posts,
    verdicts_of,
)
from tagdrift.sources.notices import ACTIVE, DELETED, NOTICE, WITHHELD
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

STREAMS = "streams"


class Implausible(TagdriftError):
    """More would be erased or hidden than a platform that works is likely to ask for."""


@dataclass
class Report:
    origin: str  # a platform, or `STREAMS`
    checked: int = 0
    unanswered: int = 0
    erased: int = 0
    hidden: int = 0
    restored: int = 0
    request: str | None = None  # of the erasure, which is queued and not yet carried out
    to_rebuild: list[Week] = field(default_factory=list)
    stop: TagdriftError | None = None

    def __str__(self) -> str:
        counts = ("checked", "unanswered", "erased", "hidden", "restored")
        listed = ", ".join(f"{getattr(self, name):,} {name}" for name in counts)
        return f"{PLATFORMS.get(self.origin, 'Streams')}: {listed}."


def notices_are_due(workspace: Workspace) -> bool:
    verdicts = verdicts_of(workspace)
    already = _hidden_ids(workspace)
    is_due = verdicts.to_erase or verdicts.to_hide - already or _to_unhide(already, verdicts)
    return bool(is_due or deleted_since_pruned(workspace))


def follow_notices(workspace: Workspace, max_share: float | None = None) -> Report:
    """For what the collector and stream dumps have brought. Calls no platform."""
    report = Report(STREAMS)
    if has_notices(workspace):
        with workspace.lock("compliance"):
            verdicts = verdicts_of(workspace)
            report.checked = verdicts.stored
            report.stop = _check_notices(workspace, verdicts, max_share)
            if not report.stop:
                _apply(workspace, verdicts, report)
                if tombstones := deleted_since_pruned(workspace):
                    asked = Request(origin="compliance", lazily=True)
                    request = queue_tombstones(workspace, tombstones, asked)
                    report.request = report.request or request  # else the next run finishes it
    return report


def follow_platform(
    workspace: Workspace, platform: str, x_token: Token, max_share: float | None = None
) -> Report:
    with workspace.lock(f"rechecks-{platform}"):
        rotation = Rotation(workspace, platform, _hidden_ids(workspace))
        findings = recheck(rotation, x_token)
        report = Report(platform, len(findings.statuses), findings.unanswered, stop=findings.stop)
        with workspace.lock("compliance"):
            before = verdicts_of(workspace)
            news = _new_notices(workspace, findings.statuses, before)
            after = verdicts_of(workspace, news)
            affected = (after.to_erase - before.to_erase) | (after.to_hide - before.to_hide)
            answered = Report(platform, max(report.checked, findings.asked))
            refusal = _check_plausible(workspace, answered, len(affected), max_share)
            if refusal := refusal or _check_notices(workspace, before, max_share):
                report.stop = refusal
                return report
            record_notices(workspace, news.lazy())
            _apply(workspace, after, report)
        rotation.save()
    return report


def _new_notices(workspace: Workspace, statuses: dict[str, str], before: Verdicts) -> pl.DataFrame:
    """The findings that change something, as notices. Each day of being missing does."""
    status, own, account = pl.col("status"), pl.col("own"), pl.col("account")
    found = pl.DataFrame({"id": list(statuses), "status": list(statuses.values())}).cast(pl.String)
    found = found.join(before.posts.drop("author_id", "name"), on="id", how="left")
    # A post that is missing with its account is so for a known reason.
    has_changed = status != own.fill_null(ACTIVE)
    # A restored ledger may hide posts whose notices are newer than the backup.
    has_changed |= pl.col("id").is_in(list(_hidden_ids(workspace) - before.to_hide))
    is_news = pl.when(status == MISSING).then(account.is_null()).otherwise(has_changed)
    is_account_back = (status == ACTIVE) & (account != WITHHELD)
    with workspace.lock("sources"):
        stored = stored_posts(WorkspaceState(workspace)).select(post_key(), "author_id")
        found = stored.join(found.lazy().filter(is_news | is_account_back), on="id").collect()
    accounts = found.filter(is_account_back).with_columns(id=pl.lit(None, pl.String))
    return (
        pl.concat([found.filter(is_news), accounts])
        .with_columns(seen_at=pl.lit(datetime.now(UTC)), versions=None)
        .select(NOTICE.names())
        .cast(NOTICE)
        .unique()
    )


def _check_notices(
    workspace: Workspace, verdicts: Verdicts, max_share: float | None
) -> Implausible | None:
    affected = verdicts.to_erase | (verdicts.to_hide - _hidden_ids(workspace))
    return _check_plausible(workspace, Report(STREAMS, verdicts.stored), len(affected), max_share)


def _check_plausible(
    workspace: Workspace, report: Report, affected: int, max_share: float | None
) -> Implausible | None:
    options = workspace.settings.compliance
    allowed = options.max_share if max_share is None else max_share
    share = min(1, affected / max(report.checked, 1))
    if affected <= options.always_plausible or share <= allowed:
        return None
    whose = PLATFORMS.get(report.origin)
    return Implausible(
        f"{f'The answers of {whose}' if whose else 'The notices in streams'} would erase or hide "
        f"{affected:,} of {report.checked:,} posts, which is over {allowed:.0%}, "
        "so they were not acted on.",
        f"If that is right, run `tagdrift compliance --max-share {math.ceil(share * 100) / 100}`.",
    )


def _hidden_ids(workspace: Workspace) -> set[str]:
    return set(hidden(workspace).select(post_key()).to_series())


def _to_unhide(already: set[str], verdicts: Verdicts) -> set[str]:
    ids = pl.Series(list(already & verdicts.cleared), dtype=pl.String)
    # Two sources may spell one post's id differently, and the ledger hides both or neither.
    return set(ids.filter(~plain_ids(ids).is_in(plain_ids(verdicts.posts["id"]).implode())))


def _hide(workspace: Workspace, verdicts: Verdicts, ids: set[str]) -> list[Week]:
    """A post under an id of the user's own goes by its account: other files may share the id."""
    posts = verdicts.posts.filter(pl.col("id").is_in(list(ids)))
    by_account = pl.col("own").is_null() & ~is_issued(pl.col("name"))
    accounts = posts.filter(by_account)["author_id"]
    return hide(workspace, posts.filter(~by_account)["name"], accounts, reason="platform")


def _unhide(workspace: Workspace, ids: set[str]) -> list[Week]:
    posts = hidden(workspace).filter(post_key().is_in(list(ids)))
    by_id, by_author = (posts.filter(by=by) for by in ("id", "author"))
    names = [*by_id["id"], *by_id.select(timed_id()).to_series()]
    return unhide(workspace, names, by_author["author_id"])


def _apply(workspace: Workspace, verdicts: Verdicts, report: Report) -> None:
    """Brings the ledger in line with the verdicts, so a run that was killed is made up for."""
    already, to_erase, to_hide = _hidden_ids(workspace), verdicts.to_erase, verdicts.to_hide
    if to_erase:
        # The account stands for its posts, whose ids may be row numbers that other files share.
        own = verdicts.posts.filter(pl.col("to_erase") & pl.col("account").ne_missing(DELETED))
        ids, authors = [*own["name"], *verdicts.versions], verdicts.deleted_accounts
        report.request = queue(workspace, ids, authors, "compliance", lazily=True)
    newly, back = to_hide - already, _to_unhide(already, verdicts)
    stale = _hide(workspace, verdicts, newly) if newly else []
    stale += _unhide(workspace, back) if back else []
    report.erased, report.hidden, report.restored = len(to_erase), len(newly), len(back)

    served, state = served_weeks(workspace), WorkspaceState(workspace)
    report.to_rebuild = [week for week in served if week in stale and INDEX.result(state, week)]
    for week in set(stale).difference(served):
        with workspace.week(week).writing() as writer:
            writer.retract(*writer.store.read_all(Manifest, index_name("*")))
