"""Live posts that wait for a run, and the platforms' notices of deletions."""

import polars as pl

from tagdrift.encoders.interface import Encoder
from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.requests import queue_other_versions
from tagdrift.platforms.manifests import REMOVALS, Spool
from tagdrift.posts.hashtags import cleaned_texts
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import POST, week_of
from tagdrift.sources.notices import DELETED, NOTICE
from tagdrift.storage.manifest import Parts
from tagdrift.storage.store import ArtifactStore, Writer
from tagdrift.storage.tables import Table, appended, scan_parts
from tagdrift.storage.workspace import Workspace

# A post, or the number of `rows` dropped for one reason in one week. Saves are numbered.
SPOOLED = pl.Schema(
    {
        **POST,
        "dropped": pl.String(),
        "rows": pl.Int64(),
        "save": pl.Int64(),
        "mark": pl.UInt64(),  # tells a dropped row that is sent again
        "encoder": pl.String(),  # the fingerprint of what made the next, if anything did
        "vector": pl.List(pl.Float16),
    }
)
REMOVAL = pl.Schema({**NOTICE, "save": pl.Int64()})  # only the collector's have a save


def with_vectors(rows: pl.DataFrame, encoder: Encoder | None) -> pl.DataFrame:
    """`ROW`s, with the vectors that every server and every cold `suggest` would else make."""
    is_kept = rows["dropped"].is_null()
    if not (encoder and is_kept.any()):
        return rows
    made = pl.Series(encoder.encode(cleaned_texts(rows.filter(is_kept)).to_list())).arr.to_list()
    places = pl.when(is_kept).then(is_kept.cum_sum() - 1)
    return rows.with_columns(
        encoder=pl.lit(encoder.pin.fingerprint), vector=pl.lit(made).gather(places)
    )


def spooled(writer: Writer, spool: Spool, rows: pl.DataFrame) -> Spool:
    """`spool` with those `ROW`s as its next save, to publish. Of the dropped, only counts stay."""
    is_kept, save = pl.col("dropped").is_null(), spool.saves + 1
    parts = [SPOOLED.to_frame(), rows.filter(is_kept).with_columns(rows=1)]
    if len(dropped := rows.filter(~is_kept)):
        kinds = ["dropped", "mark"] if "mark" in rows else ["dropped"]
        parts.append(dropped.group_by(pl.col("created_at").dt.truncate("1w"), *kinds).len("rows"))
    batch = pl.concat(parts, how="diagonal_relaxed").with_columns(save=save)
    batch = batch.select(SPOOLED.names()).cast(SPOOLED)
    longer = with_weeks(appended(writer, spool, batch), batch, "created_at")
    return longer.model_copy(update={"saves": save, "posts": spool.posts + parts[1].height})


def without_part(writer: Writer, spool: Spool, file: str) -> Spool:
    """`spool` less a damaged part, whose rows are counted as lost, to publish."""
    parts = dict(zip(spool.files.values(), spool.rows, strict=True))
    lost = pl.Series("dropped", [Reason.LOST.value] * parts.pop(file))
    files = {str(place): name for place, name in enumerate(parts)}
    left = spool.model_copy(update={"files": files, "rows": [*parts.values()]})
    return spooled(writer, left, pl.concat([POST.to_frame(), lost.to_frame()], how="diagonal"))


def deletions_after(store: ArtifactStore, save: int) -> pl.DataFrame:
    """Those that the collector has saved since. Any other spool has none."""
    removals = scan_parts(store, store.read(REMOVALS, Parts) or Parts(), REMOVAL)
    return (
        removals.filter(pl.col("save") > save, status=DELETED).select("id", "author_id").collect()
    )


def is_deleted(deletions: pl.DataFrame) -> pl.Expr:
    """Whether a post, or its account, is among them."""
    accounts = deletions.filter(pl.col("id").is_null())["author_id"]
    by_id = pl.col("id").is_in(deletions["id"].drop_nulls().implode())
    return by_id | pl.col("author_id").is_in(accounts.implode()).fill_null(False)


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
