"""Which encoder a workspace's settings mean: the one found when they were first used."""

from dataclasses import asdict

from tagdrift.digests import digest
from tagdrift.encoders.options import Pin
from tagdrift.encoders.pinning import folder_has_changed
from tagdrift.posts.options import CLEANING_VERSION
from tagdrift.storage.manifests import Pinned
from tagdrift.storage.workspace import Workspace


def saved_pin(workspace: Workspace) -> Pin | None:
    pinned = workspace.encoders().read(_name(workspace), Pinned)
    return pinned.pin if pinned and not folder_has_changed(pinned.pin) else None


def save_pin(workspace: Workspace, pin: Pin) -> None:
    with workspace.encoders().writing() as writer:
        writer.publish(_name(workspace), Pinned(fingerprint=pin.fingerprint, pin=pin))


def _name(workspace: Workspace) -> str:
    return digest(asdict(workspace.settings.encoder), CLEANING_VERSION)
