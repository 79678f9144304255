"""What comes before any week is built: new files, and the deletions that came with them."""

from tagdrift.errors import TagdriftError
from tagdrift.flows.compliance import act_on
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.pipeline.intake.arrivals import has_notices
from tagdrift.tasks.check_files import check_files
from tagdrift.tasks.finish_erasures import finish_erasures
from tagdrift.tasks.hydrate import hydrate
from tagdrift.tasks.policy import current_workspace


def take_in(afresh: bool) -> list[TagdriftError]:
    """Returns what was refused. An erasure that fails here is tried again at the run's end."""
    check_files(everything=False)
    finish_any_erasures()  # while the rows that tell their weeks are still there
    refused: list[TagdriftError] = [*hydrate(files=True, force=afresh)]
    finish_any_erasures()  # a file may have brought an erased post under a new id
    # So that what a stream has deleted is never built.
    if has_notices(current_workspace()) and (stop := act_on(None).stop):
        refused.append(stop)
    return refused


def finish_any_erasures() -> list[TagdriftError]:
    return finish_erasures() if ledger_manifest(current_workspace()).pending else []
