"""What the collector saves: posts that wait for a run, and notices of deletions."""

import polars as pl

from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.requests import queue_other_versions
from tagdrift.platforms.manifests import REMOVALS
from tagdrift.posts.schema import POST, week_of
from tagdrift.sources.notices import NOTICE
from tagdrift.storage.manifest import Parts
from tagdrift.storage.store import Writer
from tagdrift.storage.tables import Table, appended, scan_parts
from tagdrift.storage.workspace import Workspace

# A post, or the number of `rows` dropped for one reason in one week. Saves are numbered.
SPOOLED = pl.Schema({**POST, "dropped": pl.String(), "rows": pl.Int64(), "save": pl.Int64()})
REMOVAL = pl.Schema({**NOTICE, "save": pl.Int64()})  # only the collector's have a save


def scan_notices(workspace: Workspace) -> pl.LazyFrame:
    """Those of the collector, of dumps and of re-checks. Hold the lock `collected` to read them."""
    store = workspace.collected()
    return scan_parts(store, store.read(REMOVALS, Parts) or Parts(), REMOVAL).drop("save")


def record_notices(workspace: Workspace, notices: pl.LazyFrame) -> None:
    """Adds those that are new and not of what is erased, so that a dump may be read again."""
    keys = ["id", "author_id", "status", "seen_at"]
    with workspace.collected().writing() as writer:
        known = scan_notices(workspace)
        new = notices.join(known, on=keys, how="anti", nulls_equal=True, maintain_order="left")
        rows = new.with_columns(save=pl.lit(None, pl.Int64)).collect(engine="streaming")
        queue_other_versions(workspace, rows)
        if len(rows := rows.filter(~read_ledger(workspace).erased.matches(rows))):
            append_notices(writer, rows)


def append_notices(writer: Writer, rows: pl.DataFrame) -> None:
    table = appended(writer, writer.store.read(REMOVALS, Parts) or Parts(), rows)
    writer.publish(REMOVALS, with_weeks(table, rows, "seen_at"))


def with_weeks(table: Table, rows: pl.DataFrame, moment: str) -> Table:
    weeks = {*table.weeks, *rows.select(week_of(moment)).to_series().drop_nulls()}
    return table.model_copy(update={"weeks": sorted(weeks)})
