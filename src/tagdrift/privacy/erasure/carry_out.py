"""Carrying a request out. Every step can be done twice, so a killed erasure is just begun again."""

import logging
import shlex
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl
from filelock import Timeout

from tagdrift.alerts import Alert, send_alert
from tagdrift.encoders.options import DEFAULT_MODEL
from tagdrift.errors import TagdriftError, UsageError
from tagdrift.ledger.entries import copy_to_backups, editing_ledger, pending_requests, read_ledger
from tagdrift.ledger.manifest import Request, ledger_manifest
from tagdrift.ledger.matches import Matches, expand_matches, find_matches
from tagdrift.ledger.requests import ErasureOutcome, Receipt, receipt, save_receipt
from tagdrift.ledger.tombstones import Tombstones
from tagdrift.pipeline.served_window import NothingBuilt, served_window
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import base_encoder
from tagdrift.pipeline.views import refresh_catalog
from tagdrift.platforms.manifests import LIVE_SOURCES
from tagdrift.privacy.backup_drafts import remove_abandoned_drafts
from tagdrift.privacy.erasure import derived, rewrite
from tagdrift.privacy.erasure.derived import Derived
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)

# Takes what draws on those weeks out of MLflow. Returns the files removed, or None if it is down.
Purge = Callable[[Workspace, Collection[Week]], int | None]


def carry_out(
    workspace: Workspace, request: str, purge: Purge, allow_costly: bool = False
) -> Receipt:
    """Also goes on with an incomplete one. Neural models are deleted only if `allow_costly`."""
    with workspace.lock("erasure"):
        entries = ledger_manifest(workspace)
        if asked := entries.pending.get(request) or entries.incomplete.get(request):
            if allow_costly and not asked.allow_costly:
                asked = _save_progress(workspace, request, asked, allow_costly=True)
            return _carry_out(workspace, request, asked, purge)
    if not (found := receipt(workspace, request)):
        raise UsageError("There is no such request.", "Give the id that its receipt has.")
    return found


def finish_pending(workspace: Workspace, purge: Purge) -> list[Receipt]:
    """Those that are queued or were killed, unless another process is at them."""
    if not pending_requests(workspace):
        return []
    try:
        turn = workspace.lock("erasure").acquire(timeout=0)
    except Timeout:
        return []
    receipts = []
    with turn:
        for request in pending_requests(workspace):
            try:
                receipts.append(carry_out(workspace, request, purge))
            except (TagdriftError, OSError) as error:  # or it would block the command that fixes it
                text = f"Erasure {request} could not be finished. Its posts are not served."
                send_alert(workspace.settings.alerts, Alert("erasure_incomplete", text))
                log.warning("%s", error)
    return receipts


def alert_if_incomplete(workspace: Workspace, receipt: Receipt) -> None:
    if receipt.outcome is ErasureOutcome.INCOMPLETE:
        text = f"Erasure {receipt.request} is incomplete. Run `tagdrift erase --complete`."
        send_alert(workspace.settings.alerts, Alert("erasure_incomplete", text))


def _carry_out(workspace: Workspace, request: str, asked: Request, purge: Purge) -> Receipt:
    with workspace.lock("sources"):
        tombstones = read_ledger(workspace).tombstones(pl.col("request") == request)
        matches = expand_matches(workspace, tombstones)
        # Before anything is rewritten, since afterwards nothing tells which weeks held the posts.
        findings = _found(workspace, asked, matches)
        asked = _save_progress(workspace, request, asked, matches.tombstones, **findings)
        derived.keep_scores(workspace, asked.weeks)
        rewrite.erase_rows(workspace, matches)
    encoded = _rebuild(workspace, asked)
    vectors = max(0, asked.vectors + encoded - rewrite.vectors_in(workspace, asked.weeks))
    asked, kept = _remove_derived(workspace, request, asked)
    for store in workspace.stores():
        store.sweep_if_idle()
    remove_abandoned_drafts(workspace)
    refresh_catalog(workspace)
    purged = purge(workspace, asked.weeks) if asked.weeks else 0

    left = find_matches(workspace, matches.tombstones)
    has_strays = any(rewrite.has_stray_vectors(workspace, week) for week in asked.weeks)
    is_clean = left.rows.is_empty() and not has_strays
    reasons = list(dict.fromkeys(map(_why_kept, kept)))
    reasons += ["MLflow's plots and reports: it could not be written to."] if purged is None else []
    reasons += [] if is_clean else ["Rows or vectors that the verifying pass found."]
    stores = Counter(asked.stores) + Counter(vectors=vectors, mlflow_files=purged or 0)
    has_matched = asked.weeks or asked.stores
    outcome = ErasureOutcome.ERASED if has_matched else ErasureOutcome.NOTHING_MATCHED
    done = Receipt(
        **asked.model_dump(include={"origin", "queued_at", "posts", "weeks", "removed"}),
        request=request,
        outcome=ErasureOutcome.INCOMPLETE if reasons else outcome,
        finished_at=datetime.now(UTC),
        stores=dict(sorted(stores.items())),
        encoded=encoded,
        kept=reasons,
        verified=is_clean,
        files_checked=left.files_checked,
        outside_reach=_outside_reach(workspace, asked),
        to_complete=_to_complete(workspace, kept) if reasons else None,
    )
    save_receipt(workspace, done)
    with editing_ledger(workspace) as edit:
        edit.manifest.pending.pop(request, None)
        edit.manifest.incomplete.pop(request, None)
        if reasons:
            counted = {"stores": done.stores, "vectors": 0}
            edit.manifest.incomplete[request] = asked.model_copy(update=counted)
    return done


def _save_progress(
    workspace: Workspace,
    request: str,
    asked: Request,
    tombstones: Tombstones | None = None,
    **changes: object,
) -> Request:
    asked = asked.model_copy(update=changes)
    with editing_ledger(workspace) as edit:
        edit.manifest.pending[request] = asked
        if tombstones:
            edit.erase(tombstones, request)
    return asked


def _found(workspace: Workspace, asked: Request, matches: Matches) -> dict[str, object]:
    """The first count stands: a second attempt finds only what the first has left."""
    weeks = sorted({*asked.weeks, *matches.weeks})
    if asked.weeks or asked.stores:
        return {"weeks": weeks}
    files = [
        hydrated.path
        for key, hydrated in WorkspaceState(workspace).hydrated.items()
        if hydrated.path not in LIVE_SOURCES and matches.are_in(workspace.source(key), hydrated)
    ]
    in_shards = Counter(shard_entries=rewrite.shard_entries(workspace, matches))
    return {
        "weeks": weeks,
        "posts": matches.posts.height,
        "stores": dict(matches.stores + in_shards),
        "vectors": rewrite.vectors_in(workspace, weeks),
        "source_files": sorted(files),
    }


def _rebuild(workspace: Workspace, asked: Request) -> int:
    first_served = ""
    with suppress(NothingBuilt):
        first_served = min(served_window(workspace).weeks) if asked.lazily else ""
    newest_first = reversed(asked.weeks)
    return sum(rewrite.rebuild_week(workspace, week, week >= first_served) for week in newest_first)


def _remove_derived(
    workspace: Workspace, request: str, asked: Request
) -> tuple[Request, list[Derived]]:
    """Returns the request with what was removed, and the models that have to stay."""
    # First, so that serving never lacks a ranker.
    refitted = derived.refit_served(workspace, asked.weeks)
    kept, doomed = list[Derived](), list[Derived]()
    for result in derived.derived_from(workspace, asked.weeks, rebuilt=True, removed=asked.removed):
        if (result.store, result.name) != refitted:
            must_stay = result.is_served or (result.is_costly and not asked.allow_costly)
            (kept if must_stay else doomed).append(result)
    removed = sorted({*asked.removed, *(result.place for result in doomed)})
    asked = _save_progress(workspace, request, asked, removed=removed)
    for result in doomed:
        derived.remove(workspace, result)
    return asked, kept


def _why_kept(model: Derived) -> str:
    why = "suggestions are made with it" if model.is_served else "it is not deleted unasked"
    return f"{model.place}: it was trained on them, and {why}."


def _to_complete(workspace: Workspace, kept: list[Derived]) -> str:
    switches = [_to_fall_back(workspace, model) for model in kept if model.is_served]
    steps = [*switches[:1], ["erase", "--complete"]]
    program = ["tagdrift", "--workspace", str(workspace.root)]
    return " && ".join(shlex.join([*program, *step]) for step in steps)


def _to_fall_back(workspace: Workspace, model: Derived) -> list[str]:
    base = base_encoder(model.store, model.name)
    if workspace.locate(base.model) != base.model:  # another of ours, which may have seen them too
        return ["run", "--encoder", DEFAULT_MODEL]
    prompt = [] if base.prompt is None else ["--prompt", base.prompt]
    return ["run", "--encoder", base.model, *prompt]


def _outside_reach(workspace: Workspace, asked: Request) -> list[str]:
    unreached = copy_to_backups(workspace)
    reached = [backup for backup in ledger_manifest(workspace).backups if backup not in unreached]
    places = {
        "Your own files, in which runs skip these posts": asked.source_files,
        "Backups, from which `restore` erases them again": reached,
        "Backups that were not reached, and may bring them back": unreached,
    }
    lines = [f"{what}: {', '.join(paths)}" for what, paths in places.items() if paths]
    return [*lines, "Exports and copies: what `--out` wrote, saved queries, copied folders"]
