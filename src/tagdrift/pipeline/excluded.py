"""The posts that the ledger names, and that are not yet out of their weeks' files."""

from tagdrift.ledger.manifest import LedgerManifest, ledger_manifest
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState, per_state
from tagdrift.weeks import Week


@per_state
def excluded_rows(state: WorkspaceState, week: Week) -> list[int]:
    """Their places among the week's posts."""
    entries, filtered = _entries(state), FILTER.result(state, week)
    is_behind = entries.pending or (week in entries.hidden_weeks and FILTER.is_stale(state, week))
    if not (filtered and is_behind):
        return []
    from tagdrift.ledger.entries import read_ledger
    from tagdrift.storage.tables import load_posts

    posts = load_posts(state.workspace.week(week), filtered)
    return read_ledger(state.workspace).excluded.matches(posts).arg_true().to_list()


@per_state
def _entries(state: WorkspaceState) -> LedgerManifest:
    return ledger_manifest(state.workspace)
