"""What every stage of a week is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar, Generic

from tagdrift.neural.devices import having_the_gpu, resolve_device
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import Kind, Writer, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


class Stage(ABC):
    name: ClassVar[str]
    # It is one of those that make a week searchable, from that week alone. Ray runs these side by
    # side, and an erasure runs them again. It removes the results of all others.
    is_local: ClassVar[bool] = False
    is_optional: ClassVar[bool] = False  # its failure fails no week, and the next run tries again
    may_use_gpu: ClassVar[bool] = True
    # A glob of those of its manifests that say nothing of any post, such as scores.
    # An erasure leaves them, unless they have files.
    anonymous_results: ClassVar[str] = ""

    @abstractmethod
    def is_stale(self, state: WorkspaceState, week: Week) -> bool: ...

    @abstractmethod
    def run(self, workspace: Workspace, week: Week, force: bool = False) -> None:
        """Brings the week up to date, or does its work again if it is forced."""

    def key(self, state: WorkspaceState) -> str:
        """The name of its manifest in a week's store."""
        return self.name

    def results(self, state: WorkspaceState, week: Week) -> Mapping[str, Manifest]:
        """What it has stored, under the names that MLflow shows."""
        return {}

    def clear_cache(self, workspace: Workspace, week: Week) -> None:  # noqa: B027
        """Drops what even a forced run reuses, for a backfill that starts at this stage."""


class StoredStage(Stage, Generic[Kind]):
    """A stage with one manifest, which is stale when its fingerprint is not today's."""

    manifest: type[Kind]

    @abstractmethod
    def fingerprint(self, state: WorkspaceState, week: Week) -> str | None:
        """Of today's inputs and settings. None if the week should have no result."""

    @abstractmethod
    def build(
        self, state: WorkspaceState, writer: Writer, week: Week, fingerprint: str
    ) -> Kind | None:
        """Adds its files, and returns the manifest to publish. None leaves the week stale."""

    def retract(self, state: WorkspaceState, writer: Writer) -> None:
        writer.retract(self.key(state))

    def result(self, state: WorkspaceState, week: Week) -> Kind | None:
        return state.manifest(week, self.key(state), self.manifest)

    def files(self, state: WorkspaceState, weeks: Iterable[Week]) -> list[dict[str, str]] | None:
        """What it has stored for the weeks, for a fingerprint. None if any of them lacks it."""
        results = [self.result(state, week) for week in weeks]
        return [result.files for result in results if result] if all(results) else None

    def results(self, state: WorkspaceState, week: Week) -> Mapping[str, Manifest]:
        return {self.name: result} if (result := self.result(state, week)) else {}

    def is_stale(self, state: WorkspaceState, week: Week) -> bool:
        return differs(self.result(state, week), self.fingerprint(state, week))

    @retry_on_swap
    def run(self, workspace: Workspace, week: Week, force: bool = False) -> None:
        with workspace.week(week).writing() as writer:
            state = WorkspaceState(workspace)
            if not (force or self.is_stale(state, week)):
                return
            if not (fingerprint := self.fingerprint(state, week)):
                self.retract(state, writer)
            elif manifest := self.build(state, writer, week, fingerprint):
                if not self.is_local:
                    manifest = manifest.model_copy(update={"on_erase": "refit"})
                writer.publish(
                    self.key(state),
                    manifest,
                    lambda: self.fingerprint(WorkspaceState(workspace), week),
                )


@contextmanager
def holding_the_gpu(workspace: Workspace) -> Iterator[None]:
    """The workspace's one turn on it, taken before any store's lock. A CPU needs none."""
    if resolve_device(workspace.settings.device) == "cuda":
        with workspace.lock("gpu"), having_the_gpu():
            yield
    else:
        yield


def differs(manifest: Manifest | None, fingerprint: str | None) -> bool:
    return (manifest.fingerprint if manifest else None) != fingerprint
