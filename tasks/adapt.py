"""The task that adapts a language model."""

from prefect.artifacts import create_markdown_artifact

from tagdrift.research.adaptation.options import Method
from tagdrift.research.adaptation.plan import AdaptRequest
from tagdrift.research.adaptation.run import adapt
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task


@stage_task
def adapt_model(earlier: str, later: str, method: Method | None) -> str:
    workspace = current_workspace().overriding("adapt", method=method)
    with gpu_turn(workspace):
        adapted = adapt(workspace, AdaptRequest(earlier, later))
    folder = workspace.portable(adapted.folder)
    lines = [
        f"- Perplexity, {name.replace('_', ', ')}: {gain.before:.2f} to {gain.after:.2f}"
        for name, gain in adapted.manifest.perplexity.items()
    ]
    lines.append(f"\nTo see whether to switch: `tagdrift compare --encoder {folder}`")
    description = f"Adapted from {earlier} to {later}"
    create_markdown_artifact("\n".join(lines), "adapted-model", description)
    return folder
