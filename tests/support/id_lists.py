"""Looking lists up without Prefect."""

import polars as pl
from support.stand_ins import TOKEN

from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.intake.id_lists.look_up import look_up_ids
from tagdrift.pipeline.intake.id_lists.plan import plan_lookups
from tagdrift.pipeline.intake.id_lists.rows import outcomes_by_group
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.tables import load_posts


def deliver_ids(workspace, ids, name="ids.txt"):
    path = workspace.root / "inbox" / name
    path.write_text("\n".join(ids) + "\n")
    return path


def look_up(workspace, weeks=None, force=False):
    """The jobs that the flows call."""
    assert not hydrate_sources(workspace)
    plan = plan_lookups(workspace, lambda week: weeks is None or week in weeks, force)
    for group in plan.groups:
        look_up_ids(workspace, group, lambda: TOKEN, force)
    return plan


def outcomes(workspace):
    frames = (rows for _, rows in outcomes_by_group(workspace))
    return {row["id"]: row["outcome"] for rows in frames for row in rows.iter_rows(named=True)}


def stored_ids(workspace, week):
    rows = WorkspaceState(workspace).rows(week)
    frames = (load_posts(workspace.source(key), source, week) for key, source in rows.items())
    return sorted(post_id for frame in frames for post_id in frame["id"])


def stored_texts(workspace):
    """Of every Parquet file, each of which must have an owner."""
    owned = {store.folder / name for store in workspace.stores() for name in store.data_files()}
    assert set(workspace.root.rglob("*.parquet")) <= owned
    frames = [pl.read_parquet(path) for path in owned if path.suffix == ".parquet"]
    return {text for frame in frames if "text" in frame for text in frame["text"].drop_nulls()}
