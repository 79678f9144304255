"""The flow that takes many weeks through the local stages, side by side."""

import logging

from prefect import flow
from prefect_ray import RayTaskRunner

from tagdrift.flows.cluster.workers import Workers, enlist
from tagdrift.pipeline.stage_list import LOCAL_STAGES, StageName, is_afresh, is_forced
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.tasks.policy import current_workspace
from tagdrift.tasks.stages import STAGE_TASKS, encode_part, split
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


@flow(name="shards", flow_run_name="shards", task_runner=RayTaskRunner(), persist_result=False)
def build_shards(plan: dict[Week, StageName | None]) -> None:
    """Side by side. Each week comes with the stage from which it is forced, if it is."""
    workspace = current_workspace()
    workers = enlist(workspace)
    for stage in LOCAL_STAGES:
        log.info("On Ray: %s, for %s weeks.", stage.name, len(plan))
        afresh = {week for week, start in plan.items() if is_afresh(stage, start)}
        if stage is ENCODE:  # by far the longest, so even one week is shared out
            part_size = workspace.settings.cluster.part_size(on_gpus=bool(workers.gpus))
            _encode_in_parts(workers, [(week, part_size, week in afresh) for week in plan])
            afresh.clear()
        calls = [(week, is_forced(stage, start), week in afresh) for week, start in plan.items()]
        workers.run(STAGE_TASKS[stage], calls, stage.may_use_gpu)


def _encode_in_parts(workers: Workers, to_split: list[tuple[Week, int, bool]]) -> None:
    splits = zip(to_split, workers.run(split, to_split, may_use_gpu=False), strict=True)
    parts = [(week, rows) for (week, *_), ranges in splits for rows in ranges]
    log.info("On Ray: encoding %s parts.", f"{len(parts):,}")
    workers.run(encode_part, parts, may_use_gpu=True)
