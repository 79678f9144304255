"""Keeping posts out of suggestions and weeks while their rows stay, so that they can come back."""

import uuid
from collections.abc import Iterable
from datetime import UTC, datetime

import polars as pl

from tagdrift.jobs.erasure.traces import find_traces
from tagdrift.storage.ledger import IS_ERASED, editing_ledger, read_ledger
from tagdrift.storage.marks import ACCOUNT, Marks, hashes_in, post_names
from tagdrift.storage.shelf import Shelf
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
    marks = _marks(workspace, ids, authors)
    entries = pl.DataFrame({"hash": marks.hashes}).with_columns(
        since=pl.lit((since or datetime.now(UTC)).astimezone(UTC)), reason=pl.lit(reason)
    )
    is_new = ~read_ledger(workspace).hidden.has(marks.hashes)
    weeks = _weeks_of(workspace, Marks(marks.key, marks.hashes[is_new]))
    if len(marks):
        with editing_ledger(workspace) as edit:
            # The wait before a missing post is erased starts again when its reason changes.
            is_other = _is_hidden_by(marks) & (pl.col("reason") != reason)
            edit.entries = edit.entries.filter(~is_other)
            edit.add(entries)
            edit.manifest.hidden_weeks.update(dict.fromkeys(weeks, uuid.uuid4().hex))
    return weeks


def unhide(
    workspace: Workspace, ids: Iterable[str] = (), authors: Iterable[str] = ()
) -> list[Week]:
    marks = _marks(workspace, ids, authors)
    marks = Marks(marks.key, marks.hashes[read_ledger(workspace).hidden.has(marks.hashes)])
    if not len(marks):
        return []
    with workspace.lock("sources"):  # or rows that arrive meanwhile could stay left out
        weeks = _weeks_of(workspace, marks)
        with editing_ledger(workspace) as edit:
            edit.entries = edit.entries.filter(~_is_hidden_by(marks))
            edit.manifest.hidden_weeks.update(dict.fromkeys(weeks, uuid.uuid4().hex))
    return weeks


def hidden(workspace: Workspace) -> pl.DataFrame:
    """A row for each stored post and each entry that hides it `by` its id or its author."""
    ledger = read_ledger(workspace)
    shelves = _sources(workspace) if len(ledger.hidden) else []
    rows = find_traces(workspace, ledger.hidden, shelves).rows.drop_nulls("week")
    posts = rows.unique(["id", "created_at", "author_id"], maintain_order=True)
    entries = ledger.entries.filter(~IS_ERASED).drop("request")
    return pl.concat(
        hashes_in(ledger.key, posts.select(columns))
        .join(entries, on="hash")
        .join(posts.with_row_index("row"), on="row")
        .select("id", "author_id", "created_at", "week", pl.lit(by).alias("by"), "since", "reason")
        for by, columns in {"id": ["id", "created_at", "text"], "author": ["author_id"]}.items()
    ).sort("week", "id", "by")


def _marks(workspace: Workspace, ids: Iterable[str], authors: Iterable[str]) -> Marks:
    posts, accounts = (pl.Series(list(names), dtype=pl.String) for names in (ids, authors))
    return Marks.of(workspace.identity.key, [*post_names(posts), ACCOUNT + accounts])


def _is_hidden_by(marks: Marks) -> pl.Expr:
    return ~IS_ERASED & pl.col("hash").is_in(pl.Series(marks.hashes).implode())


def _weeks_of(workspace: Workspace, marks: Marks) -> list[Week]:
    rows = find_traces(workspace, marks, _sources(workspace) if len(marks) else []).rows
    return sorted(map(Week, rows["week"].drop_nulls().unique()))


def _sources(workspace: Workspace) -> list[Shelf]:
    return [workspace.source(key) for key in workspace.source_keys()]
