"""The flow that finds what changed meaning. Which model it reads with is a setting."""

from tagdrift.flows.policy import watched_flow
from tagdrift.flows.update import Weeks
from tagdrift.tasks.change import rank_change
from tagdrift.tasks.track import track_run
from tagdrift.trends.options import Method, Subject


@watched_flow("change", run_name="change {earlier} to {later}")
def change(
    earlier: Weeks, later: Weeks, subject: Subject = "hashtags", method: Method | None = None
) -> None:
    """Ranks hashtags or words by how much they changed, and logs the ranking to MLflow.

    Args:
        earlier: One ISO week or a range, such as 2020-W01..2020-W09.
        later: The weeks to compare them with, such as 2020-W14..2020-W22.
        subject: Hashtags take seconds, from stored vectors. Words take minutes on a CPU.
        method: By default `means`, or for words `change.method` if the settings have it.
    """
    rank_change(subject, earlier, later, method)
    track_run({})
