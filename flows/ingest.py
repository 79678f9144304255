"""What comes before any week is built: new files, and the deletions that came with them."""

from tagdrift.errors import TagdriftError
from tagdrift.flows.compliance import comply_with
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.pipeline.intake.files import has_notices
from tagdrift.tasks.data import check_files, hydrate
from tagdrift.tasks.policy import current_workspace, failures_of
from tagdrift.tasks.privacy import finish_erasures


def ingest(afresh: bool) -> list[TagdriftError]:
    """Reads new files, and the deletions that came with them. Returns what was refused.

    An erasure that fails here is tried again at the run's end.
    """
    check_files(everything=False)
    finish_any_erasures()  # while the rows that tell their weeks are still there
    refused = failures_of(hydrate, files=True, force=afresh)
    finish_any_erasures()  # a file may have brought an erased post under a new id
    # So that what a stream has deleted is never built.
    if has_notices(current_workspace()) and (stop := comply_with(None).stop):
        refused.append(stop)
    return refused


def finish_any_erasures() -> list[TagdriftError]:
    return failures_of(finish_erasures) if ledger_manifest(current_workspace()).pending else []
