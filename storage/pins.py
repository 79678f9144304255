"""Which encoder a workspace's settings mean: the one found when they were first used."""

from dataclasses import asdict, replace
from pathlib import Path

from tagdrift.digests import digest
from tagdrift.encoders.options import Pin
from tagdrift.encoders.pinning import folder_has_changed, pin_model
from tagdrift.posts.options import CLEANING_VERSION
from tagdrift.storage.manifests import Pinned
from tagdrift.storage.workspace import Workspace


def saved_pin(workspace: Workspace) -> Pin | None:
    pinned = workspace.encoders().read(_name(workspace), Pinned)
    pin = pinned and located(workspace, pinned.pin)
    return pin if pin and not folder_has_changed(pin) else None


def new_pin(workspace: Workspace) -> Pin:
    options = workspace.settings.encoder
    return pin_model(replace(options, model=workspace.locate(options.model)), CLEANING_VERSION)


def save_pin(workspace: Workspace, pin: Pin) -> None:
    manifest = Pinned(fingerprint=pin.fingerprint, pin=as_recorded(workspace, pin))
    with workspace.encoders().writing() as writer:
        writer.publish(_name(workspace), manifest)


def as_recorded(workspace: Workspace, pin: Pin) -> Pin:
    """The configured encoder's pin under its name in the settings, which survives a move."""
    return replace(pin, model=workspace.settings.encoder.model)


def located(workspace: Workspace, pin: Pin) -> Pin:
    return replace(pin, model=workspace.locate(pin.model))


def check_own_model(workspace: Workspace, pin: Pin) -> None:
    """A model that was trained here is a stored file like any other."""
    folder = Path(workspace.locate(pin.model))
    if folder.parent.parent == workspace.root / "models":
        workspace.model(folder.parent.name).checked(folder.name)


def _name(workspace: Workspace) -> str:
    return digest(asdict(workspace.settings.encoder), CLEANING_VERSION)
