"""The collector: Jetstream's events go to a spool, together with the cursor that follows them.

The spool is no input of any week, so a build is never overtaken by the stream. Servers follow
it, and a run merges it into the weeks' rows when it starts.
"""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import timedelta

import polars as pl
from filelock import Timeout

from tagdrift.digests import digest
from tagdrift.encoders.interface import Encoder
from tagdrift.errors import UsageError
from tagdrift.ledger.entries import read_ledger
from tagdrift.platforms.clients.jetstream import Event, Place, follow
from tagdrift.platforms.manifests import COLLECTOR, SPOOL, Spool, spool_of
from tagdrift.platforms.options import CollectOptions
from tagdrift.platforms.spool import REMOVAL, append_notices, spooled, with_vectors
from tagdrift.posts.reasons import BAD_ROWS, Reason, RowCounts
from tagdrift.posts.schema import ROW, first_reason
from tagdrift.sources.notices import DELETED
from tagdrift.sources.reader import rows_from_objects
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)

MAX_EVENTS_HELD = 10_000
MAX_BYTES_HELD = 16 << 20
_REPORT_SECONDS = 600


def collect(
    workspace: Workspace, changes: Mapping[str, object], encoder: Encoder | None = None
) -> None:
    """Saves `changes` to the settings and runs until interrupted, then saves what it holds."""
    workspace.with_settings(changes)
    workspace.create()
    try:
        alone = workspace.lock("collector").acquire(timeout=1)
    except Timeout:
        cause = f"`tagdrift collect` is already running on {workspace.root}."
        raise UsageError(cause, "Stop it first.") from None
    with alone:
        _follow(workspace.save_settings(lambda _: changes) if changes else workspace, encoder)


def _follow(workspace: Workspace, encoder: Encoder | None) -> None:
    options, row_counts = workspace.settings.platforms, RowCounts()
    buffer: list[Event] = []
    size, saved_at, reported_at = 0, time.monotonic(), time.monotonic()
    with closing(follow(options, _last_saved(workspace))) as events:
        log.info("Collecting from %s.", options.collect.url.host)
        try:
            for event in events:
                if event:
                    buffer.append(event)
                    size += event.size
                is_full = len(buffer) >= MAX_EVENTS_HELD or size >= MAX_BYTES_HELD
                if is_full or time.monotonic() - saved_at >= options.collect.save_seconds:
                    # Let go first: a save that is cut short is replayed, and never made twice.
                    batch, buffer, size, saved_at = buffer, [], 0, time.monotonic()
                    save_events(workspace, batch, row_counts, encoder)
                if saved_at - reported_at >= _REPORT_SECONDS:
                    log.info("So far: %s.", row_counts)
                    reported_at = saved_at
        except KeyboardInterrupt:
            pass
        finally:
            save_events(workspace, buffer, row_counts, encoder)
            log.info("Stopped: %s.", row_counts)


def _stream_name(options: CollectOptions) -> str:
    return digest(str(options.url))


def _last_saved(workspace: Workspace) -> Place | None:
    spool = workspace.collected().read(SPOOL, Spool)
    if not (spool and spool.cursor and spool.heard_at):
        return None
    is_same = spool.stream == _stream_name(workspace.settings.platforms.collect)
    return Place(spool.cursor, spool.heard_at) if is_same else Place.at(spool.heard_at)


def save_events(
    workspace: Workspace,
    events: Sequence[Event],
    row_counts: RowCounts,
    encoder: Encoder | None = None,
) -> None:
    if not events:
        return
    options = workspace.settings.platforms.collect
    notices = [
        (event.deleted_id, event.did, event.account_status or DELETED, event.seen_at, None, None)
        for event in events
        if event.deleted_id or event.account_status
    ]
    removals = pl.DataFrame(notices, schema=REMOVAL, orient="row")
    rows = with_vectors(_rows_of(events, removals, options), encoder)
    with workspace.collected().writing() as writer:
        ledger = read_ledger(workspace)  # under the lock, so that no erasure falls in between
        rows, removals = ledger.flag_erased(rows), removals.filter(~ledger.erased.matches(removals))
        spool = spool_of(workspace, COLLECTOR)
        if len(removals):  # first, as recording one twice does no harm
            append_notices(writer, removals.with_columns(save=pl.lit(spool.saves + 1, pl.Int64)))
        spool = spooled(writer, spool, rows)
        if last := next((event for event in reversed(events) if event.cursor), None):
            place = {"cursor": last.cursor, "heard_at": last.seen_at}
            spool = spool.model_copy(update=place | {"stream": _stream_name(options)})
        writer.publish(SPOOL, spool)
    row_counts.rows += rows.height
    row_counts.dropped.update(rows["dropped"].drop_nulls())


def _rows_of(
    events: Sequence[Event], removals: pl.DataFrame, options: CollectOptions
) -> pl.DataFrame:
    """A `ROW` for each event."""
    wanted = tuple(f"{language.lower()}-" for language in options.languages)
    is_wanted = [
        not wanted or any(f"{tag.lower()}-".startswith(wanted) for tag in event.languages)
        for event in events
    ]
    seen_at = pl.Series([event.seen_at for event in events], dtype=ROW["created_at"])
    notes = pl.DataFrame({"seen_at": seen_at, "is_wanted": is_wanted}).with_row_index("line", 1)
    moment = pl.col("created_at")
    # Imported archives arrive with their old dates, and would each start a week of a few posts.
    is_backdated = moment < pl.col("seen_at") - timedelta(days=options.max_age_days)
    reasons = {
        Reason.MALFORMED: pl.col("seen_at").is_null(),
        Reason.BACKDATED: is_backdated,
        Reason.OTHER_LANGUAGE: moment.is_not_null() & ~pl.col("is_wanted"),
        Reason.DELETED: pl.col("id").is_in(removals["id"].drop_nulls().implode()),
    }
    has_week = ~pl.col("dropped").is_in([Reason.BACKDATED.value, *map(str, BAD_ROWS)])
    return (
        pl.concat(rows_from_objects(event.post for event in events))
        .join(notes, on="line", maintain_order="left")
        .with_columns(dropped=pl.coalesce(first_reason(reasons), "dropped"))
        .with_columns(pl.when(has_week.fill_null(True)).then(moment))
        .select(ROW.names())
    )
