"""The task that ranks words or hashtags by their change."""

from typing import cast, get_args

from prefect.artifacts import create_markdown_artifact

from tagdrift.errors import UsageError
from tagdrift.research.change.run import WordsRequest, change_hashtags, change_words
from tagdrift.tasks.policy import current_workspace, gpu_turn, stage_task
from tagdrift.trends.options import FOR_FREQUENT, Method, Subject, VectorMethod


@stage_task
def rank_change(subject: Subject, earlier: str, later: str, method: Method | None) -> None:
    workspace = current_workspace()
    if subject == "words":
        chosen = workspace.overriding("change", method=method)
        with gpu_turn(workspace):
            result = change_words(chosen, WordsRequest((earlier, later)))
    elif method in (None, *get_args(VectorMethod)):
        by = cast(VectorMethod, method or FOR_FREQUENT)
        result = change_hashtags(workspace, earlier, later, by)
    else:
        raise UsageError(f"`{method}` is for words only.", "Leave the method empty for hashtags.")
    # No word is named here: an erasure could not take it out of Prefect again.
    lines = [f"- {name}: {value:,.0f}" for name, value in result.changed.metrics.items()]
    report = workspace.portable(result.report)
    lines.append(f"\nThe ranking is in MLflow, and the report is `{report}`.")
    create_markdown_artifact("\n".join(lines), f"change-{subject}", result.changed.title)
