"""Whether a run has anything to do. If not, it ends without starting Prefect."""

from tagdrift.jobs.lookup_plan import LookupPlan, plan_lookups
from tagdrift.jobs.plan import has_rows, plan_weeks, require_rows, unread_files
from tagdrift.jobs.platform_sources import has_arrivals, has_notices_due
from tagdrift.storage.survey import Survey
from tagdrift.weeks import Week


def has_work(survey: Survey, weeks: list[Week] | None) -> bool:
    """With nothing to do, refuses look-ups that cannot be paid for, and weeks with no post."""
    if _has_news(survey) or survey.half_pruned():
        return True
    lookups = _lookups(survey, weeks)
    if lookups.groups or (has_rows(survey, weeks) and _is_behind(survey, weeks)):
        return True
    # Last, as it reads every notice, and a run that starts for any reason reads them itself.
    if has_notices_due(survey.workspace):
        return True
    if lookups.refusal:
        raise lookups.refusal
    require_rows(survey, weeks)
    return False


def require_rows_or_news(survey: Survey, weeks: list[Week]) -> None:
    """Refuses weeks that have no post, unless a run might bring some."""
    if not (has_rows(survey, weeks) or _has_news(survey)):
        lookups = _lookups(survey, weeks)
        if not (lookups.groups or lookups.refusal):
            require_rows(survey, weeks)


def _has_news(survey: Survey) -> bool:
    return bool(unread_files(survey)) or has_arrivals(survey)


def _lookups(survey: Survey, weeks: list[Week] | None) -> LookupPlan:
    return plan_lookups(survey.workspace, lambda week: weeks is None or week in weeks)


def _is_behind(survey: Survey, weeks: list[Week] | None) -> bool:
    if keep := survey.settings.retention.weeks:
        from tagdrift.jobs.prune import weeks_to_prune

        if weeks_to_prune(survey, keep):
            return True
    return bool(plan_weeks(survey, weeks))
