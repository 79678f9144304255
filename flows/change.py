"""The flow that finds what changed meaning. Which model it reads with is a setting."""

from collections.abc import Callable
from functools import partial

from tagdrift.flows.parameters import Weeks
from tagdrift.flows.policy import run_for_command, watched_flow
from tagdrift.storage.workspace import Workspace
from tagdrift.tasks.change import Found, analyse, rank_weeks
from tagdrift.tasks.policy import current_workspace
from tagdrift.trends.options import Method, Subject


@watched_flow("change", run_name="change {earlier} to {later}")
def change(
    earlier: Weeks,
    later: Weeks,
    subject: Subject = "hashtags",
    method: Method | None = None,
) -> None:
    """Ranks hashtags or words by how much they changed, and logs the ranking to MLflow.

    Args:
        earlier: A week, a date, or a range such as 2020-W01..2020-W09.
        later: The weeks to compare them with, such as 2020-W14..2020-W22.
        subject: Hashtags take seconds, from stored vectors. Words take minutes on a CPU.
        method: By default `means`, or for words `change.method` if the settings have it.
    """
    analyse(current_workspace(), subject, partial(rank_weeks, subject, earlier, later, method))


def change_for_command(
    workspace: Workspace, subject: str, periods: str, find: Callable[[Workspace], Found]
) -> Found:
    name = f"change {subject} {periods}"
    return run_for_command(change.name, name, partial(analyse, workspace, subject, find))
