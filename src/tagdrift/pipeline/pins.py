"""Which encoder a workspace's settings mean: the one found when they were first used."""

from dataclasses import asdict, replace
from pathlib import Path

from tagdrift.digests import digest
from tagdrift.encoders.interface import load_encoder
from tagdrift.encoders.options import EncoderOptions, Pin, is_static
from tagdrift.encoders.pinning import folder_has_changed, pin_model, was_misread
from tagdrift.errors import UsageError
from tagdrift.neural.devices import without_a_turn
from tagdrift.posts.options import CLEANING_VERSION
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.workspace import Workspace


class Pinned(Manifest, frozen=True):
    pin: Pin


def saved_pin(workspace: Workspace) -> Pin | None:
    pinned = workspace.encoders().read(_name(workspace), Pinned)
    pin = pinned and located(workspace, pinned.pin)
    return pin if pin and not folder_has_changed(pin) else None


def new_pin(workspace: Workspace) -> Pin:
    options = workspace.settings.encoder
    return pin_model(replace(options, model=workspace.locate(options.model)), CLEANING_VERSION)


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


def pin_encoder(workspace: Workspace) -> None:
    """Pins the model of the settings at first use, once it has been seen to work."""
    if (saved := saved_pin(workspace)) and not was_misread(saved):
        return
    pin, device = new_pin(workspace), workspace.settings.device
    load_encoder(pin, device if is_static(pin.model) else without_a_turn(device))
    manifest = Pinned(fingerprint=pin.fingerprint, pin=as_recorded(workspace, pin))
    with workspace.encoders().writing() as writer:
        writer.publish(_name(workspace), manifest)


def pin_transformer(workspace: Workspace, model: str, max_tokens: int) -> Pin:
    """A model to read with or to train from, as it is today."""
    if is_static(model):
        raise UsageError(
            "A static encoder gives a word the same vector in every text.", "Name a transformer."
        )
    return pin_model(EncoderOptions(workspace.locate(model), max_tokens), CLEANING_VERSION)


def _name(workspace: Workspace) -> str:
    options = asdict(workspace.settings.encoder).items()
    return digest({name: value for name, value in options if value is not None}, CLEANING_VERSION)
