"""The flow that adapts a language model. Which one it starts from is a setting."""

from functools import partial

from tagdrift.flows.parameters import Weeks
from tagdrift.flows.policy import run_for_command, watched_flow
from tagdrift.research.adaptation.options import Method
from tagdrift.research.adaptation.plan import AdaptRequest
from tagdrift.storage.workspace import Workspace
from tagdrift.tasks.adapt import Adaptation, adapt_model
from tagdrift.tasks.policy import current_workspace
from tagdrift.weeks import parse_weeks, span


@watched_flow("adapt", run_name="adapt {earlier} to {later}")
def adapt(earlier: Weeks, later: Weeks, method: Method | None = None) -> str:
    """Adapts a masked language model to later weeks, and logs its curves to MLflow.

    Args:
        earlier: A week, a date, or a range such as 2020-W01..2020-W09.
        later: The weeks to adapt to. As an encoder, the model is scored only on weeks after them.
        method: By default, `adapt.method` of the settings.
    """
    request = AdaptRequest(span(parse_weeks(earlier)), span(parse_weeks(later)))  # never paths
    workspace = current_workspace().overriding("adapt", method=method)
    adapted, _ = adapt_model(workspace, request, robustness=False)
    return workspace.portable(adapted.folder)


def adapt_for_command(
    workspace: Workspace, periods: str, request: AdaptRequest, robustness: bool
) -> Adaptation:
    work = partial(adapt_model, workspace, request, robustness)
    return run_for_command(adapt.name, f"adapt {periods}", work)
