"""Fine-tuning a neural model, with its checkpoints in its own store."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np
import polars as pl
import torch

from tagdrift.encoders.options import Pin
from tagdrift.encoders.pinning import model_folder, note_training
from tagdrift.errors import ModelError, UsageError
from tagdrift.evaluation.evaluator import EvaluationSet, FittedMethod, score
from tagdrift.evaluation.options import HEADLINE
from tagdrift.evaluation.splits import without_held_out
from tagdrift.methods.network import Network
from tagdrift.methods.options import NeuralOptions
from tagdrift.methods.registry import METHODS
from tagdrift.neural.devices import resolve_device
from tagdrift.neural.pretrained import loading
from tagdrift.neural.training import Hyperparameters, Learner, train
from tagdrift.pipeline.pins import pin_transformer
from tagdrift.pipeline.training.store import CHECKPOINT, Checkpoint, Trained, training_prompt
from tagdrift.storage.store import Writer
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import span

log = logging.getLogger(__name__)

_VALIDATION_SHARE = 0.05
_FEWEST_TO_VALIDATE, _MOST_TO_VALIDATE = 10, 2_000


def base_network(workspace: Workspace, options: NeuralOptions) -> tuple[Network, Pin]:
    """The model that training starts from, or a message that says why it cannot."""
    device = resolve_device(workspace.settings.device)
    pin = pin_transformer(workspace, options.model, options.max_tokens)
    torch.manual_seed(options.seed)  # a part that the model lacks and never uses is drawn
    method = METHODS[options.method]
    remedy = f"Set `{options.method}.model` to one such as {dict(method.options)['model']}."
    with loading(options.model, f"the {options.method} baseline", remedy):
        network = method.predictor_class(model_folder(pin), options.max_tokens, device)
    if (prompt := training_prompt(workspace, options)) is not None:
        network.prompt = prompt
    return network, pin


def fine_tune(
    workspace: Workspace,
    writer: Writer,
    planned: Trained,
    posts: pl.DataFrame,
    options: NeuralOptions,
    wanted: Callable[[], str | None],
) -> Trained:
    """Writes the model's folder, and returns `planned` with all that training has found."""
    label = f"{options.method} on {span(planned.weeks)}"
    posts, validation = _split(posts, label)
    network, base = base_network(workspace, options)
    # Held-out posts come from every training week, and other test posts from after the last.
    first_tested = planned.weeks[0] if planned.held_out else planned.weeks[-1].shifted(1)
    if (base.trained_through or "") >= first_tested:
        raise ModelError(
            f"`{options.method}.model` was trained up to {base.trained_through}, so it may have "
            f"seen the posts that {label} is tested on.",
            "Start from a published model, or train on later weeks.",
        )
    network.prepare(posts)

    no_vectors = np.empty((validation.height, 0), dtype=np.float16)
    test = EvaluationSet.of(validation, no_vectors)

    def validate() -> float:
        (result,) = score([FittedMethod(network, network.hashtags["hashtag"])], test)
        return result.metrics[HEADLINE]

    def save(folder: Path) -> None:
        network.save(folder)
        note_training(folder, planned.weeks[-1])

    found = train_resumably(
        writer,
        planned,
        base,
        network,
        Hyperparameters(options.epochs, options.batch_size, options.learning_rate, options.seed),
        validate=validate,
        wanted=wanted,
        device=network.device,
        label=label,
    )
    found |= {
        "files": {"model": writer.add_folder("model", save)},
        "posts": posts.height,
        "validation_posts": validation.height,
    }
    return planned.model_copy(update=found)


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


def _split(posts: pl.DataFrame, label: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    size = np.clip(_VALIDATION_SHARE * posts.height, _FEWEST_TO_VALIDATE, _MOST_TO_VALIDATE)
    kept, validation = without_held_out(posts, float(size) / posts.height, "validation")
    if kept.is_empty() or validation.is_empty():
        raise UsageError(f"Too few posts differ to train {label}.", "Train on more weeks.")
    return kept, validation
