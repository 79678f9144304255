"""Whether a run has anything to do. If not, it ends without starting Prefect."""

from tagdrift.pipeline.intake.files import has_notices, has_unmerged_rows, unread_files
from tagdrift.pipeline.intake.id_lists.plan import LookupPlan, plan_lookups
from tagdrift.pipeline.plan import has_rows, plan_weeks, require_rows
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


def has_work(state: WorkspaceState, weeks: list[Week] | None) -> bool:
    """With nothing to do, refuses look-ups that cannot be paid for, and weeks with no post."""
    if _has_news(state) or state.half_pruned():
        return True
    lookups = _lookups(state, weeks)
    if lookups.groups or (has_rows(state, weeks) and _is_behind(state, weeks)):
        return True
    # Last, as it reads every notice, and a run that starts for any reason reads them itself.
    if _has_notices_due(state.workspace):
        return True
    if lookups.refusal:
        raise lookups.refusal
    require_rows(state, weeks)
    return False


def require_rows_or_news(state: WorkspaceState, weeks: list[Week]) -> None:
    """Refuses weeks that have no post, unless a run might bring some."""
    if not (has_rows(state, weeks) or _has_news(state)):
        lookups = _lookups(state, weeks)
        if not (lookups.groups or lookups.refusal):
            require_rows(state, weeks)


def _has_news(state: WorkspaceState) -> bool:
    return bool(unread_files(state)) or has_unmerged_rows(state)


def _lookups(state: WorkspaceState, weeks: list[Week] | None) -> LookupPlan:
    return plan_lookups(state.workspace, lambda week: weeks is None or week in weeks)


def _is_behind(state: WorkspaceState, weeks: list[Week] | None) -> bool:
    if keep := state.settings.retention.weeks:
        from tagdrift.operations.prune import weeks_to_prune

        if weeks_to_prune(state, keep):
            return True
    return bool(plan_weeks(state, weeks))


def _has_notices_due(workspace: Workspace) -> bool:
    """Whether a stored post is yet to be erased, hidden or restored because of a notice."""
    if not has_notices(workspace):
        return False
    from tagdrift.privacy.compliance.follow import notices_are_due

    return notices_are_due(workspace)
