"""One look at a workspace, from its manifests alone. It imports no data library."""

from collections.abc import Callable
from functools import cached_property, wraps
from typing import Concatenate, ParamSpec, TypeVar, cast
from weakref import WeakKeyDictionary

from tagdrift.encoders.options import Pin
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.pipeline.intake.manifest import Hydrated, ids_role
from tagdrift.pipeline.pins import saved_pin
from tagdrift.platforms.answers import PLATFORMS
from tagdrift.storage.manifest import ANSWERS, HYDRATE, PRUNED, Counts, Manifest
from tagdrift.storage.store import Kind
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


class Pruned(Manifest, frozen=True):
    """Marks a week whose posts are gone for good, and keeps its funnel and their hashes."""

    rows_in: int
    dropped: Counts
    posts: int


class WorkspaceState:
    """Each manifest is read once, when it is first needed. Make another to see later changes."""

    def __init__(self, workspace: Workspace, pin: Pin | None = None) -> None:
        """With a `pin`, of that encoder's results in place of the configured one's."""
        if pin:
            self.pin = pin
        self.workspace = workspace
        self.settings = workspace.settings
        self.methods = {**self.settings.methods, **self.settings.baselines}
        self._read: dict[tuple[Week, str], Manifest | None] = {}

    @cached_property
    def pin(self) -> Pin | None:
        return saved_pin(self.workspace)

    @cached_property
    def encoder(self) -> str:
        return self.pin.fingerprint if self.pin else "unpinned"

    @cached_property
    def hydrated(self) -> dict[str, Hydrated]:
        stores = {key: self.workspace.source(key) for key in self.workspace.source_keys()}
        found = {key: store.read(HYDRATE, Hydrated) for key, store in stores.items()}
        return {key: manifest for key, manifest in found.items() if manifest}

    @cached_property
    def hidden_weeks(self) -> dict[Week, str]:
        return ledger_manifest(self.workspace).hidden_weeks

    @cached_property
    def started_weeks(self) -> list[Week]:
        return self.workspace.weeks()

    @cached_property
    def weeks(self) -> list[Week]:
        """Those that have rows, listed ids, or results."""
        with_rows = {week for manifest in self.hydrated.values() for week in manifest.kept}
        groups = {group for manifest in self.hydrated.values() for group in manifest.listed}
        return sorted(with_rows.union(self.started_weeks, map(Week, groups.difference(PLATFORMS))))

    def answers(self, group: str) -> str:
        """The fingerprint of what the platforms have said of a group of ids."""
        found = self.workspace.lookups(group).read(ANSWERS, Manifest)
        return found.fingerprint if found else ""

    def rows(self, week: Week) -> dict[str, Hydrated]:
        files = {} if self.pruned(week) else self.hydrated
        return {key: found for key, found in files.items() if week in found.kept}

    def pruned(self, week: Week) -> Pruned | None:
        return self.manifest(week, PRUNED, Pruned)

    def is_reserved(self, week: Week) -> bool:
        """Whether the encoder was trained on this week or a later one, so that no score is fair."""
        return bool(self.pin and week <= (self.pin.trained_through or ""))

    def groups_behind(self, manifest: Hydrated) -> list[str]:
        """The groups of a list whose ids have been answered or pruned since it was written."""
        return [
            group
            for group, listed in manifest.listed.items()
            if ids_role(group) in manifest.files
            and (
                listed.answers != self.answers(group)
                or (group not in PLATFORMS and self.pruned(Week(group)))
            )
        ]

    def half_pruned(self) -> list[Week]:
        """Weeks that a killed `prune` has marked, and whose rows or data are still there."""
        if not (marked := list(filter(self.pruned, self.started_weeks))):
            return []
        sources = map(self.workspace.source, self.workspace.source_keys())
        unswept = [path.name for store in sources for path in store.leftovers()]
        with_rows = {week for manifest in self.hydrated.values() for week in manifest.kept}

        def has_data(week: Week) -> bool:
            store, mark = self.workspace.week(week), self.pruned(week)
            return bool((mark and store.data_files() - {*mark.files.values()}) or store.leftovers())

        return [
            week
            for week in marked
            if week in with_rows or any(name.startswith(week) for name in unswept) or has_data(week)
        ]

    def manifest(self, week: Week, name: str, kind: type[Kind]) -> Kind | None:
        if (week, name) not in self._read:
            store = self.workspace.week(week)
            found = store.read(name, kind)
            # A result that has lost a file is as good as none, so the next run makes it again.
            self._read[week, name] = found if found and store.holds(found) else None
        return cast(Kind | None, self._read[week, name])


def per_state(
    work: Callable[Concatenate[WorkspaceState, Arguments], Value],
) -> Callable[Concatenate[WorkspaceState, Arguments], Value]:
    """Done once for each state and arguments, and forgotten with the state."""
    done: WeakKeyDictionary[WorkspaceState, dict[object, Value]] = WeakKeyDictionary()

    @wraps(work)
    def once(state: WorkspaceState, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        known, key = done.setdefault(state, {}), (args, *kwargs.items())
        if key not in known:
            known[key] = work(state, *args, **kwargs)
        return known[key]

    return once
