"""Erasures' receipts, in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tagdrift.cli.output import print_notice
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import span

if TYPE_CHECKING:
    from tagdrift.ledger.requests import Receipt

_NOT_ROWS = {"vectors": "vectors", "shard_entries": "index entries", "mlflow_files": "MLflow files"}


def finish_erasures(workspace: Workspace) -> None:
    """Before any command's own work: those that were killed, queued or restored."""
    from tagdrift.privacy.erasure.carry_out import finish_pending
    from tagdrift.tracking.purge import purge_mlflow

    for receipt in finish_pending(workspace, purge_mlflow):
        print_notice("Finished an erasure that was waiting.", *receipt_lines(receipt))


def receipt_lines(receipt: "Receipt") -> Iterator[str]:
    where = f" of {span(receipt.weeks)}" if receipt.weeks else ""
    erased = f"Erased {posts_counted(receipt.posts)}{where}"
    yield {
        "erased": f"{erased}.",
        "nothing_matched": "Nothing matched. The request is remembered, should such posts arrive.",
        "incomplete": f"{erased}, but the erasure is incomplete.",
    }[receipt.outcome]
    stores = (
        f"{_NOT_ROWS.get(name, f'rows in {name}')}: {count:,}"
        for name, count in receipt.stores.items()
    )
    verdict = "no trace" if receipt.verified else "TRACES LEFT"
    kinds = receipt.removed_kinds
    facts = {
        "Deleted": [", ".join(stores)],
        "Encoded": [posts_counted(receipt.encoded)] if receipt.encoded else [],
        "Removed": [f"{len(receipt.removed)} fitted results: {', '.join(kinds)}"] if kinds else [],
        "Verified": [f"{verdict} in {receipt.files_checked:,} tables, and the weeks' vectors"],
        "Kept": receipt.kept,
        "Out of reach": receipt.outside_reach,
        "To complete": [receipt.to_complete or ""],
        "Request": [receipt.request],
    }
    for label, values in facts.items():
        for place, value in enumerate(filter(None, values)):
            yield f"  {'' if place else label:<13} {value}"


def posts_counted(count: int) -> str:
    return f"{count:,} post{'' if count == 1 else 's'}"
