"""The flow that filters, encodes and indexes weeks side by side."""

import logging

from prefect import flow
from prefect_ray import RayTaskRunner

from tagdrift.flows.cluster.workers import enlist
from tagdrift.stages import Stage
from tagdrift.tasks.encode import encode, encode_part, split
from tagdrift.tasks.filter import filter
from tagdrift.tasks.index import index
from tagdrift.tasks.policy import current_workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


@flow(name="shards", flow_run_name="shards", task_runner=RayTaskRunner(), persist_result=False)
def build_shards(plan: dict[Week, Stage | None]) -> None:
    """Each week comes with the stage from which it is forced, if it is."""
    workspace = current_workspace()
    workers = enlist(workspace)
    part_size = workspace.settings.cluster.part_size(on_gpus=bool(workers.gpus))

    def forced(stage: Stage) -> list[tuple[Week, bool]]:
        return [(week, stage.follows(start)) for week, start in plan.items()]

    log.info("On Ray: filtering %s weeks.", len(plan))
    workers.run(filter, forced(Stage.FILTER), may_use_gpu=False)
    to_split = [(week, part_size, start is Stage.ENCODE) for week, start in plan.items()]
    splits = zip(plan, workers.run(split, to_split, may_use_gpu=False), strict=True)
    parts = [(week, rows) for week, ranges in splits for rows in ranges]
    log.info("On Ray: encoding %s parts.", f"{len(parts):,}")
    workers.run(encode_part, parts, may_use_gpu=True)
    workers.run(encode, [(*call, False) for call in forced(Stage.ENCODE)], may_use_gpu=True)
    log.info("On Ray: indexing.")
    workers.run(index, forced(Stage.INDEX), may_use_gpu=True)
