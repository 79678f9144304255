"""Keeping posts out of suggestions and weeks while their rows stay, so that they can come back."""

import uuid
from collections.abc import Iterable
from datetime import UTC, datetime

import polars as pl

from tagdrift.ledger.entries import IS_ERASED, editing_ledger, read_ledger
from tagdrift.ledger.matches import matching_posts
from tagdrift.ledger.tombstones import ACCOUNT, Tombstones, hashes_in, post_names
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


def hide(
    workspace: Workspace,
    ids: Iterable[str] = (),
    authors: Iterable[str] = (),
    *,
    reason: str,
    since: datetime | None = None,
) -> list[Week]:
    """`ids` may be timed, and `authors` are stable ids. Returns the weeks that it makes stale."""
    tombstones = _tombstones(workspace, ids, authors)
    entries = pl.DataFrame({"hash": tombstones.hashes}).with_columns(
        since=pl.lit((since or datetime.now(UTC)).astimezone(UTC)), reason=pl.lit(reason)
    )
    weeks = _weeks_of(workspace, tombstones - read_ledger(workspace).hidden)
    if len(tombstones):
        with editing_ledger(workspace) as edit:
            # The wait before a missing post is erased starts again when its reason changes.
            is_other = _is_hidden_by(tombstones) & (pl.col("reason") != reason)
            edit.entries = edit.entries.filter(~is_other)
            edit.add(entries)
            edit.manifest.hidden_weeks.update(dict.fromkeys(weeks, uuid.uuid4().hex))
    return weeks


def unhide(
    workspace: Workspace, ids: Iterable[str] = (), authors: Iterable[str] = ()
) -> list[Week]:
    tombstones = _tombstones(workspace, ids, authors) & read_ledger(workspace).hidden
    if not len(tombstones):
        return []
    with workspace.lock("sources"):  # or rows that arrive meanwhile could stay left out
        weeks = _weeks_of(workspace, tombstones)
        with editing_ledger(workspace) as edit:
            edit.entries = edit.entries.filter(~_is_hidden_by(tombstones))
            edit.manifest.hidden_weeks.update(dict.fromkeys(weeks, uuid.uuid4().hex))
    return weeks


def hidden(workspace: Workspace) -> pl.DataFrame:
    """A row for each stored post and each entry that hides it `by` its id or its author."""
    ledger = read_ledger(workspace)
    rows = _source_rows(workspace, ledger.hidden)
    posts = rows.unique(["id", "created_at", "author_id"], maintain_order=True)
    entries = ledger.entries.filter(~IS_ERASED).drop("request")
    return pl.concat(
        hashes_in(ledger.key, posts.select(columns))
        .join(entries, on="hash")
        .join(posts.with_row_index("row"), on="row")
        .select("id", "author_id", "created_at", "week", pl.lit(by).alias("by"), "since", "reason")
        for by, columns in {"id": ["id", "created_at", "text"], "author": ["author_id"]}.items()
    ).sort("week", "id", "by")


def _tombstones(workspace: Workspace, ids: Iterable[str], authors: Iterable[str]) -> Tombstones:
    posts, accounts = (pl.Series(list(names), dtype=pl.String) for names in (ids, authors))
    return Tombstones.of(workspace.identity.key, [*post_names(posts), ACCOUNT + accounts])


def _is_hidden_by(tombstones: Tombstones) -> pl.Expr:
    return ~IS_ERASED & pl.col("hash").is_in(pl.Series(tombstones.hashes).implode())


def _weeks_of(workspace: Workspace, tombstones: Tombstones) -> list[Week]:
    return sorted(map(Week, _source_rows(workspace, tombstones)["week"].unique()))


def _source_rows(workspace: Workspace, tombstones: Tombstones) -> pl.DataFrame:
    return matching_posts(workspace, tombstones, [*map(workspace.source, workspace.source_keys())])
