"""Settling which encoder a workspace uses, before anything is encoded with it."""

from tagdrift.encoders.interface import Encoder, load_encoder
from tagdrift.encoders.options import EncoderOptions, Pin, is_static
from tagdrift.encoders.pinning import pin_model
from tagdrift.errors import UsageError
from tagdrift.posts.options import CLEANING_VERSION
from tagdrift.storage.pins import check_own_model, new_pin, save_pin, saved_pin
from tagdrift.storage.shelf import InputsMoved
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace


def pin_encoder(workspace: Workspace) -> None:
    """Pins the model of the settings at first use, once it has been seen to work."""
    if saved_pin(workspace):
        return
    pin = new_pin(workspace)
    load_encoder(pin, workspace.settings.device)
    save_pin(workspace, pin)


def pinned_encoder(survey: Survey) -> Encoder:
    if not survey.pin:
        pin_encoder(survey.workspace)
        raise InputsMoved  # every fingerprint of this survey lacked the encoder's
    check_own_model(survey.workspace, survey.pin)
    return load_encoder(survey.pin, survey.settings.device)


def pin_transformer(workspace: Workspace, model: str, max_tokens: int) -> Pin:
    """A model to read with or to train from, as it is today."""
    if is_static(model):
        raise UsageError(
            "A static encoder gives a word the same vector in every text.", "Name a transformer."
        )
    return pin_model(EncoderOptions(workspace.locate(model), max_tokens), CLEANING_VERSION)
