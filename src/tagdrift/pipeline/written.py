"""A week's posts as they were written, for quoting them."""

import polars as pl

from tagdrift.pipeline.intake.manifest import hashtag_rule
from tagdrift.pipeline.stages.filter import FILTER, WRITTEN
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.tables import load_posts
from tagdrift.weeks import Week


def written_posts(state: WorkspaceState, week: Week) -> pl.DataFrame:
    """Those that a filtered week keeps, with `written`: the text with its hashtags and links."""
    store, filtered = state.workspace.week(week), FILTER.result(state, week)
    assert filtered
    posts = load_posts(store, filtered)
    if WRITTEN not in filtered.files:  # format 1, until the week is built again
        return posts.with_columns(written="text")
    return posts.hstack(load_posts(store, filtered, WRITTEN, [WRITTEN]))


def hashtag_sign(state: WorkspaceState) -> str:
    """What a report writes before a hashtag. A label has nothing."""
    rule = state.settings.read.rule or hashtag_rule(state.hydrated.values())
    return "" if rule == "labels" else "#"
