"""The sources whose rows come from platforms and not from files: id lists and the collector."""

from tagdrift.storage.manifests import REMOVALS, SPOOL, Parts, Spool
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace


def has_arrivals(survey: Survey) -> bool:
    """Whether answers or collected events are in the workspace, and not yet in their sources."""
    spool = survey.workspace.collected().read(SPOOL, Spool)
    return bool(spool and spool.rows) or any(map(survey.groups_behind, survey.hydrated.values()))


def has_notices(workspace: Workspace) -> bool:
    return workspace.collected().read(REMOVALS, Parts) is not None


def has_notices_due(workspace: Workspace) -> bool:
    """Whether a stored post is yet to be erased, hidden or restored because of a notice."""
    if not has_notices(workspace):
        return False
    from tagdrift.jobs.compliance.follow import notices_are_due

    return notices_are_due(workspace)


def take_in_arrivals(workspace: Workspace) -> None:
    """Also drops what belongs to pruned weeks, and whatever a killed writer left."""
    from tagdrift.jobs.collected import take_in_collected
    from tagdrift.jobs.id_lists import catch_lists_up
    from tagdrift.storage.lookups import prune_answers

    with workspace.lock("sources"):
        survey = Survey(workspace)
        for group in workspace.lookup_groups():
            prune_answers(survey, group)
        with workspace.spending().writing():
            catch_lists_up(workspace)
        take_in_collected(workspace)
