"""The flow that adapts a language model. Which one it starts from is a setting."""

from tagdrift.flows.policy import watched_flow
from tagdrift.flows.update import Weeks
from tagdrift.research.adaptation.options import Method
from tagdrift.tasks.adapt import adapt_model
from tagdrift.tasks.track import track_run


@watched_flow("adapt", run_name="adapt {earlier} to {later}")
def adapt(earlier: Weeks, later: Weeks, method: Method | None = None) -> str:
    """Adapts a masked language model to later weeks, and logs its curves to MLflow.

    Args:
        earlier: One ISO week or a range, such as 2020-W01..2020-W09.
        later: The weeks to adapt to. As an encoder, the model is scored only on weeks after them.
        method: By default, `adapt.method` of the settings.
    """
    folder = adapt_model(earlier, later, method)
    track_run({})
    return folder
