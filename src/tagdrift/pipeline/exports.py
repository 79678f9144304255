"""Each served encoder's export, which lies in the workspace beside its pin."""

import logging
from importlib.util import find_spec
from pathlib import Path

from tagdrift.encoders.export import load_export, make_export
from tagdrift.encoders.interface import Encoder, load_encoder
from tagdrift.encoders.options import Pin, is_static
from tagdrift.errors import ModelError, NotExportable
from tagdrift.neural.devices import float32_cores
from tagdrift.pipeline.language import encoder_for_language
from tagdrift.pipeline.pins import Pinned, as_recorded, check_own_model, pin_encoder, saved_pin
from tagdrift.storage.store import Writer
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)


class Exported(Pinned, frozen=True):
    """It has either a file or a `refusal`."""

    refusal: str = ""
    refused_by: str = ""  # the versions of what tried, as later ones may succeed


def serving_encoder(workspace: Workspace, pin: Pin) -> Encoder:
    """The export if there is one, unless `device` asks for a GPU. Otherwise the model itself."""
    store, device = workspace.encoders(), workspace.settings.device
    exported = store.read(_name(pin.fingerprint), Exported)
    if exported and exported.files and (device != "cuda" or is_static(pin.model)):
        return load_export(pin, store.path(exported, "encoder"))
    if not find_spec("torch"):
        raise _needs_torch(pin, exported)
    check_own_model(workspace, pin)
    # A server takes no turns on the GPU. A static encoder is only distilled there.
    return load_encoder(pin, device if device == "cuda" or is_static(pin.model) else "cpu")


def building_encoder(workspace: Workspace, pin: Pin) -> Encoder:
    """The quickest for many texts. In float32 that is ONNX Runtime, and otherwise torch."""
    if is_static(pin.model):
        return serving_encoder(workspace, pin)
    check_own_model(workspace, pin)
    store, device = workspace.encoders(), workspace.settings.device
    exported = store.read(_name(pin.fingerprint), Exported)
    if exported and exported.files and (cores := float32_cores(device)):
        return load_export(pin, store.path(exported, "encoder"), cores)
    return load_encoder(pin, device)


def prepare_encoder(workspace: Workspace) -> Workspace:
    """Chooses, pins and exports it, where that is not done yet. The settings may change."""
    if changes := encoder_for_language(workspace, []):
        workspace = workspace.save_settings(lambda _: changes)
    pin_encoder(workspace)
    export_encoder(workspace)
    return workspace


def export_encoder(workspace: Workspace) -> None:
    """The pinned one, once. One that will not export, or is not to be had now, holds up no run."""
    if not (pin := saved_pin(workspace)) or _is_settled(workspace, pin):
        return
    check_own_model(workspace, pin)
    with workspace.encoders().writing() as writer:
        try:
            if not _is_settled(workspace, pin):  # by the writer before us
                writer.publish(_name(pin.fingerprint), _export(workspace, writer, pin))
        except ModelError as error:
            log.warning("The encoder is not exported for serving yet. %s", error)


def drop_exports(workspace: Workspace, model_store: Path) -> None:
    """The export of a model that was trained here holds its weights, and must not outlast it."""
    with workspace.encoders().writing() as writer:
        for name, exported in writer.store.read_all(Exported, _name("*")).items():
            if Path(workspace.locate(exported.pin.model)).parent == model_store:
                writer.retract(name)


def _export(workspace: Workspace, writer: Writer, pin: Pin) -> Exported:
    exported = Exported(fingerprint=pin.fingerprint, pin=as_recorded(workspace, pin))
    try:
        name, contents = make_export(pin, workspace.settings.device)
    except NotExportable as error:
        log.warning("%s does not export to ONNX, so it is served on torch. %s", pin.model, error)
        return exported.model_copy(
            update={"refusal": error.cause, "refused_by": _exporter_versions()}
        )
    file = writer.add(name, lambda file: file.write(contents))
    return exported.model_copy(update={"files": {"encoder": file}})


def _is_settled(workspace: Workspace, pin: Pin) -> bool:
    store = workspace.encoders()
    if not (exported := store.read(_name(pin.fingerprint), Exported)):
        return False
    return store.holds(exported) if exported.files else exported.refused_by == _exporter_versions()


def _needs_torch(pin: Pin, exported: Exported | None) -> ModelError:
    if not exported:
        cause = f"The workspace has no export of {pin.model}"
        remedy = "Run `tagdrift run` on it once, with the whole install."
    elif not exported.files:
        cause = f"{pin.model} does not export to ONNX"
        remedy = "Serve it with the whole install, or choose another encoder."
    else:
        cause, remedy = "The setting `device` is cuda", "Set TAGDRIFT_DEVICE=cpu for the server."
    return ModelError(f"{cause}, and this install has no torch.", remedy)


def _exporter_versions() -> str:
    from importlib.metadata import version

    return " ".join(map(version, ["tagdrift", "torch", "transformers", "onnxruntime"]))


def _name(encoder: str) -> str:
    return f"export.{encoder}"
