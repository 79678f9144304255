"""The task that adapts a language model."""

from tagdrift.research.adaptation.options import Perturbation
from tagdrift.research.adaptation.plan import AdaptRequest
from tagdrift.research.adaptation.run import AdaptedModel, Survival, adapt_and_repeat
from tagdrift.storage.workspace import Workspace
from tagdrift.tasks.policy import as_task, gpu_turn, in_this_run
from tagdrift.tasks.summary import plain, show_result
from tagdrift.tasks.track import link_result, track_run

Adaptation = tuple[AdaptedModel, dict[Perturbation, Survival]]


def adapt_model(workspace: Workspace, request: AdaptRequest, robustness: bool) -> Adaptation:
    """Adapts in a task, and has the run lead to the model's curves."""

    def train() -> Adaptation:
        with gpu_turn(workspace):
            return adapt_and_repeat(in_this_run(workspace), request, robustness)

    adapted, repeats = as_task("adapt_model", train)
    track_run({})
    link_result("The training curves", "models", adapted.folder.parent.name)
    lines = [
        f"- Perplexity, {name.replace('_', ', ')}: {gain.before:.2f} to {gain.after:.2f}"
        for name, gain in adapted.manifest.perplexity.items()
    ]
    folder = workspace.portable(adapted.folder)
    lines.append(f"\nTo see whether to switch: `tagdrift compare --encoder {folder}`")
    description = f"Adapted from {adapted.manifest.parameters['periods']}"
    show_result("\n".join(lines), "adapted-model", plain(description))
    return adapted, repeats
