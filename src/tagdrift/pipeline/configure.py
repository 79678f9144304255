"""What `run` changes before any week is built: its sources and settings, all or nothing."""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Self

from tagdrift.encoders.options import DEFAULT_MODEL, STATIC, is_static, source_model
from tagdrift.errors import UsageError
from tagdrift.neural.devices import resolve_device
from tagdrift.pipeline.exports import prepare_encoder
from tagdrift.pipeline.intake.files import all_sources, source_files, unread_files
from tagdrift.pipeline.language import encoder_for_language
from tagdrift.pipeline.pins import pin_encoder, saved_pin
from tagdrift.pipeline.plan import require_rows
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import stored_model
from tagdrift.posts.reasons import no_post_error
from tagdrift.storage.atomic import remove
from tagdrift.storage.workspace import INBOX, Workspace
from tagdrift.weeks import Week

_READ_IN_A_MOMENT = 1_000_000  # bytes


class _Rehearsed(Exception):
    """Ends a trial of sources without publishing them."""


@dataclass(frozen=True)
class Reconfiguration:
    """Settings and sources that are asked for, and not saved yet."""

    workspace: Workspace
    changes: dict[str, object]
    new_sources: list[str]
    weeks: list[Week] | None  # of which the new sources must leave some with posts

    @classmethod
    def of(
        cls,
        workspace: Workspace,
        paths: Sequence[str] = (),
        encoder: str | None = None,
        ranker: str | None = None,
        max_spend: float | None = None,
        weeks: list[Week] | None = None,
        prompt: str | None = None,
    ) -> Self:
        """Refuses what it can without opening a file."""
        changes = changes_for(workspace, encoder, ranker, max_spend, prompt)
        sources = [source_name(workspace, path) for path in paths]
        changes |= {} if encoder else encoder_for_language(workspace, sources)
        wanted, known = workspace.with_settings(changes), workspace.settings.sources
        for source in sources:
            if source not in known and not source_files(workspace, [source]):
                raise no_post_error(source, [])
        if not (sources or workspace.exists or source_files(workspace, all_sources(workspace))):
            require_rows(WorkspaceState(workspace), None)
        if wanted.settings.device == "cuda":
            resolve_device("cuda")
        unread = {file.source for file in unread_files(WorkspaceState(wanted), sources)}
        new = [name for name in sources if name in unread or name not in known]
        return cls(workspace, changes, new, weeks)

    @property
    def wanted(self) -> Workspace:
        return self.workspace.with_settings(self.changes)

    def rehearse(self) -> None:
        """Refuses in a moment most of what `apply` would, so that a mistake starts no run."""
        wanted = self.wanted
        files = unread_files(WorkspaceState(wanted), self.new_sources)
        if sum(file.path.stat().st_size for file in files) <= _READ_IN_A_MOMENT:
            with suppress(_Rehearsed), self._trial():
                raise _Rehearsed
        else:  # a bad file in a folder is left out, so only those that are named must be good
            for file in (file for file in files if file.path == wanted.root / file.source):
                _read_start(file.path, wanted)
        if self.changes.keys() & {"encoder.model", "encoder.prompt"}:
            pin_encoder(wanted)

    def apply(self) -> Workspace:
        """Saves new settings, and new sources once hydration accepts them. Or else nothing."""
        workspace, changes, new = self.workspace, self.changes, self.new_sources
        with provisional_workspace(workspace), self._trial():
            pin_encoder(wanted := self.wanted)
        if new or wanted.settings != workspace.settings:
            workspace = workspace.save_settings(
                lambda now: changes | {"sources": list(dict.fromkeys([*now.sources, *new]))}
            )
        return prepare_encoder(workspace)

    @contextmanager
    def _trial(self) -> Iterator[WorkspaceState]:
        """The workspace with the new sources, which are published if the block succeeds."""
        if not self.new_sources:
            yield WorkspaceState(self.wanted)
            return
        from tagdrift.pipeline.intake.hydrate import new_sources_on_trial

        with new_sources_on_trial(self.wanted, self.new_sources) as state:
            if not any(file.listed for file in state.hydrated.values()):  # ids may be of any week
                require_rows(state, self.weeks)
            yield state


def _read_start(path: Path, workspace: Workspace) -> None:
    from tagdrift.pipeline.intake.preview import reader_of

    if not (reader := reader_of(path, workspace)).is_id_list:
        next(reader.rows(), None)


def changes_for(
    workspace: Workspace,
    encoder: str | None,
    ranker: str | None,
    max_spend: float | None = None,
    prompt: str | None = None,
) -> dict[str, object]:
    """The settings that a command's options stand for."""
    model = model_as_recorded(workspace, encoder) if encoder else None
    asked = {
        "encoder.model": model,
        "encoder.prompt": prompt,
        "knn.ranker": ranker,
        "platforms.x.max_spend": max_spend,
    }
    changes: dict[str, object] = {name: it for name, it in asked.items() if it is not None}
    wanted = workspace.with_settings(changes)
    for name, value in changes.items():
        if attrgetter(name)(wanted.settings) != value:
            variable = f"TAGDRIFT_{name.replace('.', '__').upper()}"
            raise UsageError(f"{variable} would override that option.", "Give only one of them.")
    # A prompt that was never used may have been written for the model that is named now.
    if model and workspace.settings.encoder.prompt is not None and saved_pin(workspace):
        changes.setdefault("encoder.prompt", workspace.settings.encoder.for_model(model).prompt)
    return changes


def source_name(workspace: Workspace, path: str) -> str:
    """A path or glob as the settings hold it, meaning the same from any working folder."""
    given = Path(os.path.normpath(Path(path).expanduser().absolute()))
    return workspace.portable(given.parent.resolve() / given.name)


def model_as_recorded(workspace: Workspace, encoder: str) -> str:
    if is_static(encoder):
        source = source_model(encoder)
        if source == DEFAULT_MODEL:
            return STATIC
        return f"{STATIC}:{workspace.locate(model_as_recorded(workspace, source))}"
    folder = Path(workspace.locate(encoder)).expanduser()
    if not (folder.is_dir() or folder.is_absolute() or encoder.startswith(".")):
        return encoder
    folder = folder.resolve()
    if folder.parent.parent != workspace.root / "models":
        return str(folder)
    stored = stored_model(workspace, folder.parent.name)
    if stored and not stored.is_encoder:
        raise UsageError(
            f"{encoder} is a baseline, which is replaced whenever its weeks change.",
            "Make an encoder that stays with `tagdrift train-encoder`.",
        )
    return workspace.portable(folder)


@contextmanager
def provisional_workspace(workspace: Workspace) -> Iterator[None]:
    """Makes the workspace, and takes a new one away again if it fails with nothing to keep."""
    root, is_new = workspace.root, not workspace.exists
    before = {root, *root.glob("*")} if root.exists() else set()
    root.mkdir(parents=True, exist_ok=True)
    folder = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_SH)
        workspace.create()
        yield
    except Exception:
        with suppress(OSError):  # another set-up is using it, or the user has put something in it
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            has_results = any(store.data_files() for store in workspace.stores())
            if is_new and not (workspace.source_keys() or has_results):
                for path in filter(workspace.owns, set(root.glob("*")) - before):
                    remove(path)
                for path in (root / INBOX, root):
                    if path not in before:
                        path.rmdir()
        raise
    finally:
        os.close(folder)
