"""What `mlflow.pyfunc.load_model` makes of a registered ranker."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tagdrift.errors import UsageError, WorkspaceError
from tagdrift.serving.suggester import Suggester
from tagdrift.storage.workspace import VARIABLE, Workspace
from tagdrift.weeks import Week


class RegisteredRanker:
    """One week's ranker over the posts that the workspace holds at the time of each call."""

    def __init__(self, root: Path, week: Week | None) -> None:
        self._suggester = Suggester(root, ranker=week)
        self._suggester.refresh()  # which raises if the ranker has gone

    def get_raw_model(self) -> Suggester:
        return self._suggester

    def predict(self, posts: Any, params: Mapping[str, Any]) -> Any:
        """For each row of a pandas frame, `suggested` and `scores`."""
        if not hasattr(posts, "iloc"):
            raise UsageError("The model takes a pandas DataFrame.", "Give it a column `text`.")
        least = None if params["min_score"] < 0 else params["min_score"]
        found = self._suggester.suggest(posts, int(params["top"]), min_score=least)
        return found[["suggested", "scores"]]


def _load_pyfunc(_folder: str, reference: Mapping[str, str]) -> RegisteredRanker:
    """MLflow calls it by this name."""
    week = Week(reference["week"]) if reference["week"] else None
    for root in filter(None, [os.environ.get(VARIABLE), reference["workspace"]]):
        workspace = Workspace.unchecked(root)
        if workspace.exists and workspace.identity.id == reference["id"]:
            return RegisteredRanker(workspace.root, week)
    raise WorkspaceError(
        f"This model answers from its workspace, which is not in {reference['workspace']}.",
        f"Set {VARIABLE} to the folder that it is in on this machine.",
    )
