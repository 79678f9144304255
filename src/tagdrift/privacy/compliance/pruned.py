"""Deletions of posts that only a pruned week held. A model or report may still be made of them."""

import numpy as np
import polars as pl

from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.tombstones import ACCOUNT, Tombstones, post_names
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.spool import scan_notices
from tagdrift.privacy.compliance.held import held_posts
from tagdrift.sources.notices import DELETED
from tagdrift.storage.workspace import Workspace


def deleted_since_pruned(workspace: Workspace) -> Tombstones:
    key = workspace.identity.key
    with workspace.lock("sources"), workspace.lock("collected"):
        state = WorkspaceState(workspace)
        weeks = [
            np.load(workspace.week(week).path(pruned, "marks"))
            for week in state.started_weeks
            if (pruned := state.pruned(week)) and pruned.files
        ]
        if not weeks:
            return Tombstones.of(key, [])
        deleted = scan_notices(workspace).filter(status=DELETED)
        posts = deleted.select("id").drop_nulls().collect()["id"]
        # An account with stored posts is judged by those: it may have posted since.
        accounts = deleted.filter(pl.col("id").is_null())
        accounts = accounts.join(held_posts(state), on="author_id", how="anti")
        names = [*post_names(posts), ACCOUNT + accounts.collect()["author_id"]]
    hashes = Tombstones.of(key, names).hashes
    is_new = Tombstones.of_hashes(key, weeks).has(hashes) & ~read_ledger(workspace).erased.has(
        hashes
    )
    return Tombstones(key, hashes[is_new])
