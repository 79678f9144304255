"""Building weeks on Ray. Only the modules inside import it, and only when the settings ask."""

from importlib.util import find_spec

from tagdrift.errors import SettingsError
from tagdrift.pipeline.plan import needs_shards
from tagdrift.pipeline.stage_list import STAGES, StageName
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.weeks import Week


def share_out(
    state: WorkspaceState, plan: dict[Week, StageName | None]
) -> dict[Week, StageName | None]:
    """Has the cluster, if one is set, take weeks as far as their shards. Returns what is left."""
    if not state.settings.cluster.address:
        return plan
    if not find_spec("prefect_ray"):
        raise SettingsError(
            "The setting `cluster.address` needs Ray, which is not installed.",
            "In tagdrift's clone, run `./uvw sync --extra ray` or `pip install '.[ray]'`.",
        )
    weeks = {week: stage for week, stage in plan.items() if needs_shards(state, week, stage)}
    if weeks:
        from tagdrift.flows.cluster.session import connected
        from tagdrift.flows.cluster.shards import build_shards

        with connected(state.workspace):
            build_shards(weeks)
    resume_at = next(stage.name for stage in STAGES if not stage.is_local)
    return plan | {week: resume_at for week, stage in weeks.items() if stage}
