"""Stopping a training as Ctrl-C would."""

from tagdrift.neural import training


def kill_training(monkeypatch, at):
    """Checkpoints every step. Returns the steps begun, of which number `at` is killed."""
    take_step, steps = training._Trainer.take_step, []

    def step_until_killed(run, label):
        steps.append(run.progress.step)
        if len(steps) == at:
            raise KeyboardInterrupt
        take_step(run, label)

    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(training._Trainer, "take_step", step_until_killed)
    return steps
