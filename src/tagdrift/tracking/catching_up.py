"""Mirroring as a side job, which must neither fail its caller nor import MLflow for nothing."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.failures import diagnose
from tagdrift.tracking.records import has_moved, is_mirrored

log = logging.getLogger(__name__)


def catch_up(workspace: Workspace) -> None:
    state = WorkspaceState(workspace)
    if has_moved(state) or not is_mirrored(state):
        from tagdrift.tracking.mirror import mirror_all

        with ignoring_outage():
            mirror_all(workspace)


@contextmanager
def ignoring_outage() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # whatever MLflow does, the work is done and must not fail
        log.warning("%s", diagnose(error))
        log.debug("MLflow's error", exc_info=True)
