"""Building weeks on Ray. Only the modules inside import it, and only when the settings ask."""

from importlib.util import find_spec

from tagdrift.errors import SettingsError
from tagdrift.jobs.plan import needs_shards
from tagdrift.stages import Stage
from tagdrift.storage.survey import Survey
from tagdrift.weeks import Week


def share_out(survey: Survey, plan: dict[Week, Stage | None]) -> dict[Week, Stage | None]:
    """Has the cluster, if one is set, take weeks as far as their shards. Returns what is left."""
    if not survey.settings.cluster.address:
        return plan
    if not find_spec("prefect_ray"):
        raise SettingsError(
            "The setting `cluster.address` needs Ray, which is not installed.",
            "In tagdrift's clone, run `./uvw sync --extra ray` or `pip install '.[ray]'`.",
        )
    weeks = {week: stage for week, stage in plan.items() if needs_shards(survey, week, stage)}
    if weeks:
        from tagdrift.flows.cluster.session import connected
        from tagdrift.flows.cluster.shards import build_shards

        with connected(survey.workspace):
            build_shards(weeks)
    return plan | {week: Stage.FIT for week, stage in weeks.items() if stage}
