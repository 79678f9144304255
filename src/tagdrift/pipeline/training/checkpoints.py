"""The training loop, with its checkpoints in the model's own store."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, Literal

import torch

from tagdrift.encoders.options import Pin
from tagdrift.errors import ModelError
from tagdrift.neural.training import Hyperparameters, Learner, train
from tagdrift.pipeline.training.store import CHECKPOINT, Checkpoint, Trained
from tagdrift.storage.store import Writer

log = logging.getLogger(__name__)


def train_resumably(
    writer: Writer,
    planned: Trained,
    base: Pin,
    learner: Learner,
    recipe: Hyperparameters,
    *,
    validate: Callable[[], float],
    wanted: Callable[[], str | None],
    device: Literal["cpu", "cuda"],
    label: str,
) -> dict[str, object]:
    """Returns what the model's manifest should say of its training."""
    store = writer.store

    def save_checkpoint(write: Callable[[BinaryIO], None]) -> None:
        checkpoint = Checkpoint(
            **planned.model_dump(include={"fingerprint", "weeks", "inputs", "parameters"}),
            files={"state": writer.add("checkpoint.pt", write)},
            base=base.fingerprint,
        )
        writer.publish(CHECKPOINT, checkpoint, wanted)
        writer.sweep()

    resume_from, last = None, store.read(CHECKPOINT, Checkpoint)
    is_ours = last and (last.fingerprint, last.base) == (planned.fingerprint, base.fingerprint)
    if last and is_ours and store.holds(last):
        resume_from, writer.earlier_seconds = store.path(last, "state"), last.seconds
    doing = "Resuming" if resume_from else "Training"
    log.info("%s %s: %s examples, on %s.", doing, label, f"{len(learner.lengths):,}", device)
    try:
        progress = train(
            learner,
            recipe,
            validate,
            device=device,
            label=label,
            resume_from=resume_from,
            save_checkpoint=save_checkpoint,
        )
    except ModelError:
        writer.retract(CHECKPOINT)  # it would only diverge again
        raise
    return {
        "device": torch.cuda.get_device_name() if device == "cuda" else "cpu",
        "base_revision": base.revision,
        "loss_curve": progress.loss_curve,
        "validation_curve": progress.validation_curve,
        "best_step": progress.best_step,
    }


@contextmanager
def naming_lack_of_memory(table: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise ModelError(
            f"The GPU ran out of memory while the model of [{table}] was being trained.",
            "Lower `batch_size` or `max_tokens` there, or use a smaller model.",
        ) from None
