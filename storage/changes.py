"""What `change` keeps: a shelf for each pair of periods, among the studies."""

from collections.abc import Sequence
from typing import Literal

from tagdrift.digests import digest
from tagdrift.storage.manifests import Manifest
from tagdrift.storage.shelf import Shelf
from tagdrift.storage.workspace import Workspace


class Changed(Manifest, frozen=True):
    """One method's result. Its `report` quotes posts; its `ranking` may leave the workspace."""

    on_erase: Literal["drop"] = "drop"
    title: str
    parameters: dict[str, str]
    metrics: dict[str, float]


def change_shelf(workspace: Workspace, subject: str, periods: Sequence[str]) -> Shelf:
    return workspace.study(f"change.{subject}.{digest(list(periods))}")


def changed_name(key: str) -> str:
    return f"changed.{key}"


def stored_changes(workspace: Workspace) -> list[tuple[Shelf, Changed]]:
    return [
        (shelf, changed)
        for shelf in workspace.studies("change.*")
        for changed in shelf.read_all(Changed, changed_name("*")).values()
    ]
