"""What a stage gets by being in the list."""

from support.erasing import SECRET, erase
from support.invented_posts import invent_posts
from support.workspaces import build, deliver

from tagdrift.digests import digest
from tagdrift.pipeline.stage import StoredStage
from tagdrift.pipeline.stage_list import STAGES, is_forced
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.manifest import Manifest
from tagdrift.weeks import Week


class Counted(StoredStage):
    name = "counted"
    manifest = Manifest

    def fingerprint(self, state, week):
        return digest(FILTER.result(state, week).files)

    def build(self, state, writer, week, fingerprint):
        return Manifest(fingerprint=fingerprint)


def test_an_erasure_removes_the_result_of_a_stage_that_says_nothing_of_erasure(workspace):
    deliver(workspace, [*invent_posts("2021-W01..2021-W02"), SECRET])
    build(workspace)
    stage, weeks = Counted(), [Week("2021-W01"), Week("2021-W02")]
    for week in weeks:
        stage.run(workspace, week)

    erase(workspace, [SECRET["id"]])

    assert [bool(stage.result(WorkspaceState(workspace), week)) for week in weeks] == [True, False]


def test_scoring_again_also_has_the_baselines_ready():
    forced = [stage.name for stage in STAGES if is_forced(stage, "evaluate")]
    assert forced == ["retrain", "evaluate", "trends"]
