"""The evaluate stage: each method predicts a week from the weeks before it."""

from collections.abc import Mapping

from tagdrift.pipeline.scores import Scored, methods_to_score, scores_of
from tagdrift.pipeline.stage import Stage
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


class Evaluate(Stage):
    name = "evaluate"

    def is_stale(self, state: WorkspaceState, week: Week) -> bool:
        return bool(methods_to_score(state, week))

    def results(self, state: WorkspaceState, week: Week) -> Mapping[str, Scored]:
        return {f"{self.name}.{method}": score for method, score in scores_of(state, week).items()}

    @retry_on_swap
    def run(
        self,
        workspace: Workspace,
        week: Week,
        force: bool = False,
        methods: list[str] | None = None,
    ) -> None:
        """With `methods`, scores just those, whether or not they are scored every week."""
        from tagdrift.pipeline.scoring import score_week

        with workspace.week(week).writing() as writer:
            state = WorkspaceState(workspace)
            score_week(state, writer, week, methods_to_score(state, week, force, methods))


EVALUATE = Evaluate()
