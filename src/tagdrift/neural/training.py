"""The one training loop. It knows nothing of what is learnt, or of where checkpoints are kept."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Literal, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from tagdrift.errors import ModelError
from tagdrift.neural.devices import mixed_precision
from tagdrift.progress import progress_bar

Curve = list[tuple[int, float]]
SaveCheckpoint = Callable[[Callable[[BinaryIO], None]], None]

SECONDS_BETWEEN_CHECKPOINTS = 120.0  # the most work that a kill can lose
_WARM_UP = 0.06
_POINTS_ON_CURVE = 100
_BATCHES_SORTED_TOGETHER = 16


class Learner(Protocol):
    """A network with its examples."""

    @property
    def network(self) -> torch.nn.Module: ...

    @property
    def lengths(self) -> Sequence[int]:
        """Of each example, in tokens."""

    @property
    def rate_factors(self) -> Mapping[str, float]:
        """Parameters, by name, that learn at a multiple of the base rate."""

    def loss(self, examples: NDArray[np.intp]) -> torch.Tensor: ...


@dataclass(frozen=True)
class Hyperparameters:
    epochs: int
    batch_size: int
    learning_rate: float
    seed: int = 0
    checks: int = 1  # validations in each epoch
    worst: float = -math.inf  # a run whose best validation is lower has diverged


@dataclass
class Progress:
    step: int = 0
    best_step: int = 0
    loss_curve: Curve = field(default_factory=list)
    validation_curve: Curve = field(default_factory=list)
    recent_losses: list[float] = field(default_factory=list)


def train(
    learner: Learner,
    hyperparameters: Hyperparameters,
    validate: Callable[[], float],
    *,
    device: Literal["cpu", "cuda"],
    label: str,
    resume_from: Path | None,
    save_checkpoint: SaveCheckpoint,
) -> Progress:
    """Leaves the network as it was at the check at which `validate` was highest."""
    trainer = _Trainer(learner, hyperparameters, device)
    if resume_from:
        trainer.resume(resume_from)
    progress, saved_at = trainer.progress, time.monotonic()
    checks = hyperparameters.epochs * hyperparameters.checks
    checked_steps = {len(trainer.batches) * number // checks for number in range(1, checks + 1)}
    with progress_bar(label, len(trainer.batches) - progress.step, "steps") as bar:
        while progress.step < len(trainer.batches):
            trainer.take_step(label)
            if progress.step in checked_steps:
                learner.network.eval()
                trainer.note_validation(validate())
            bar.update()
            if time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                save_checkpoint(trainer.save)
                saved_at = time.monotonic()
    if not any(score >= hyperparameters.worst for _, score in progress.validation_curve):
        raise _diverged(label, "it does far worse on held-out text than it did before")
    learner.network.load_state_dict(trainer.best)
    return progress


class _Trainer:
    def __init__(
        self, learner: Learner, hyperparameters: Hyperparameters, device: Literal["cpu", "cuda"]
    ) -> None:
        self.progress = Progress()
        self.batches = list(_batches(learner.lengths, hyperparameters))
        self.best: dict[str, torch.Tensor] = {}
        self._learner, self._recipe, self._device = learner, hyperparameters, device
        by_factor: dict[float, list[torch.Tensor]] = {}
        for name, parameter in learner.network.named_parameters():
            by_factor.setdefault(learner.rate_factors.get(name, 1.0), []).append(parameter)
        groups = [{"params": params, "factor": factor} for factor, params in by_factor.items()]
        self._optimizer = torch.optim.AdamW(groups, fused=True)

    def take_step(self, label: str) -> None:
        progress, network, steps = self.progress, self._learner.network, len(self.batches)
        # Seeded by the step, so that a resumed run drops out what an unbroken one would.
        torch.manual_seed(self._recipe.seed * steps + progress.step)
        rising = (progress.step + 1) / math.ceil(_WARM_UP * steps)
        falling = (steps - progress.step) / ((1 - _WARM_UP) * steps)
        for group in self._optimizer.param_groups:
            group["lr"] = self._recipe.learning_rate * group["factor"] * min(rising, falling)

        network.train()
        with mixed_precision(self._device):
            loss = self._learner.loss(self.batches[progress.step])
        torch.autograd.backward(loss)
        norm = torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        if not (loss + norm).isfinite():
            raise _diverged(label, f"its loss is not finite at step {progress.step + 1}")
        self._optimizer.step()
        self._optimizer.zero_grad()

        progress.step += 1
        progress.recent_losses.append(loss.item())
        if progress.step % math.ceil(steps / _POINTS_ON_CURVE) == 0 or progress.step == steps:
            progress.loss_curve.append((progress.step, float(np.mean(progress.recent_losses))))
            progress.recent_losses.clear()
            first, latest = progress.loss_curve[0][1], progress.loss_curve[-1][1]
            if latest > 10 * max(first, 1):
                raise _diverged(label, f"its loss rose from {first:.3g} to {latest:.3g}")

    def note_validation(self, score: float) -> None:
        progress = self.progress
        progress.validation_curve.append((progress.step, score))
        if score >= max(earlier for _, earlier in progress.validation_curve):
            progress.best_step = progress.step
            state = self._learner.network.state_dict()
            self.best = {name: value.to("cpu", copy=True) for name, value in state.items()}

    def save(self, file: BinaryIO) -> None:
        state = {
            "network": self._learner.network.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "best": self.best,
            "progress": asdict(self.progress),
        }
        torch.save(state, file)

    def resume(self, path: Path) -> None:
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        self._learner.network.load_state_dict(state["network"])
        self._optimizer.load_state_dict(state["optimizer"])
        self.best, self.progress = state["best"], Progress(**state["progress"])


def _batches(
    lengths: Sequence[int], hyperparameters: Hyperparameters
) -> Iterator[NDArray[np.intp]]:
    """Every epoch's batches: shuffled, yet of like length, so that little goes into padding."""
    draw, sizes = np.random.default_rng(hyperparameters.seed), np.asarray(lengths)
    pool = np.arange(len(sizes)) // (hyperparameters.batch_size * _BATCHES_SORTED_TOGETHER)
    for _ in range(hyperparameters.epochs):
        order = draw.permutation(len(sizes))
        order = order[np.lexsort((sizes[order], pool))]
        for start in draw.permutation(np.arange(0, len(order), hyperparameters.batch_size)):
            yield order[start : start + hyperparameters.batch_size]


def _diverged(label: str, sign: str) -> ModelError:
    return ModelError(f"Training {label} diverged: {sign}.", "Lower its `learning_rate`.")
