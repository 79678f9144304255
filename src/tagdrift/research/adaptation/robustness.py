"""Adapting by prompts again, with their wording spoilt."""

from typing import NamedTuple, get_args

from tagdrift.errors import UsageError
from tagdrift.evaluation.estimates import Gain
from tagdrift.research.adaptation.options import Perturbation
from tagdrift.research.adaptation.plan import AdaptRequest
from tagdrift.research.adaptation.run import AdaptedModel, adapt
from tagdrift.storage.workspace import Workspace


class Survival(NamedTuple):
    gain: Gain  # on the later period
    share: float | None  # of the fall in perplexity. None if the intact prompts gained nothing sure


def robustness(
    workspace: Workspace, request: AdaptRequest
) -> tuple[AdaptedModel, dict[Perturbation, Survival]]:
    """Each repeat is an adaptation like any other, so it resumes, and is tracked and erased."""
    options = workspace.settings.adapt
    if options.method != "prompts" or options.perturbation:
        raise UsageError(
            "--robustness is for --method prompts, with intact templates.",
            "Give both, and leave the setting `perturbation` out.",
        )
    intact, found = adapt(workspace, request), {}
    whole = intact.manifest.perplexity["later"].change
    for how in get_args(Perturbation):
        repeated = adapt(workspace.overriding("adapt", perturbation=how), request)
        gain = repeated.manifest.perplexity["later"]
        found[how] = Survival(gain, gain.change.value / whole.value if whole.sign < 0 else None)
    return intact, found
