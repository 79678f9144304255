"""Deletions of posts that only a pruned week held. A model or report may still be made of them."""

import numpy as np
import polars as pl

from tagdrift.jobs.collected import scan_notices
from tagdrift.jobs.compliance.held import held_posts
from tagdrift.sources.notices import DELETED
from tagdrift.storage.ledger import read_ledger
from tagdrift.storage.marks import ACCOUNT, Marks, post_names
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace


def deleted_since_pruned(workspace: Workspace) -> Marks:
    key = workspace.identity.key
    with workspace.lock("sources"), workspace.lock("collected"):
        survey = Survey(workspace)
        weeks = [
            np.load(workspace.week(week).path(pruned, "marks"))
            for week in survey.started_weeks
            if (pruned := survey.pruned(week)) and pruned.files
        ]
        if not weeks:
            return Marks.of(key, [])
        deleted = scan_notices(workspace).filter(status=DELETED)
        posts = deleted.select("id").drop_nulls().collect()["id"]
        # An account with stored posts is judged by those: it may have posted since.
        accounts = deleted.filter(pl.col("id").is_null())
        accounts = accounts.join(held_posts(survey), on="author_id", how="anti")
        names = [*post_names(posts), ACCOUNT + accounts.collect()["author_id"]]
    hashes = Marks.of(key, names).hashes
    is_new = Marks.of_hashes(key, weeks).has(hashes) & ~read_ledger(workspace).erased.has(hashes)
    return Marks(key, hashes[is_new])
