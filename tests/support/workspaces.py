"""Building workspaces without Prefect, and comparing what they hold."""

from functools import cache

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support.invented_posts import write_posts

from tagdrift.encoders.onnx import OnnxEncoder
from tagdrift.encoders.transformer import TransformerEncoder
from tagdrift.neural.devices import float32_cores
from tagdrift.operations.repair import heal
from tagdrift.pipeline import exports
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.pins import pin_encoder
from tagdrift.pipeline.plan import plan_weeks
from tagdrift.pipeline.stage_list import STAGES, first_stale_stage
from tagdrift.pipeline.stages.draft import Drafted, draft_name
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.stages.filter import FILTER, WRITTEN, funnel_of, has_posts
from tagdrift.pipeline.stages.fit import FIT
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.tables import load_posts, load_vectors
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import parse_weeks

ROUNDING = 1e-6  # of a score
# The class that encodes this machine's weeks, for the tests that watch it.
StageEncoder = OnnxEncoder if float32_cores("auto") else TransformerEncoder

exports.make_export = cache(exports.make_export)  # hundreds of workspaces share a tiny model


def new_workspace(root, model, **settings):
    """Settings are given as in `knn__ranker="distance"`."""
    workspace = Workspace.at(root)
    workspace.create()
    return configure(workspace, encoder__model=str(model), **settings)


def configure(workspace, **settings):
    changes = {name.replace("__", "."): value for name, value in settings.items()}
    return workspace.save_settings(lambda _: changes)


def deliver(workspace, rows, name="posts.csv"):
    return write_posts(workspace.root / "inbox" / name, rows)


def build(workspace, weeks=None):
    """The jobs that the update flow calls. Returns the weeks that needed work."""
    heal(workspace)
    assert not hydrate_sources(workspace)
    pin_encoder(workspace)
    exports.export_encoder(workspace)
    worked_on = []
    while plan := plan_weeks(WorkspaceState(workspace), weeks and parse_weeks(weeks)):
        assert len(worked_on) < 200, "the plan does not settle"
        for week in plan:
            for stage in STAGES:
                stage.run(workspace, week)
            worked_on.append(week)
    return worked_on


def assert_same_state(workspace, expected):
    """Equal posts, drafts, vectors, examples, funnels and scores; nothing stale; no stray file."""
    ours, theirs = WorkspaceState(workspace), WorkspaceState(expected)
    assert ours.started_weeks == theirs.started_weeks
    assert theirs.started_weeks
    assert not [path for store in workspace.stores() for path in store.leftovers()]
    for week in ours.started_weeks:
        assert first_stale_stage(ours, week) is None
        assert funnel_of(ours, week) == funnel_of(theirs, week)
        assert scores_of(ours, week).keys() == scores_of(theirs, week).keys()
        for method, scored in scores_of(theirs, week).items():
            assert scores_of(ours, week)[method].metrics == pytest.approx(
                scored.metrics, abs=ROUNDING
            )
        if has_posts(theirs, week):
            pair = [
                (state.workspace.week(week), INDEX.result(state, week)) for state in (ours, theirs)
            ]
            assert load_posts(*pair[0]).equals(load_posts(*pair[1]))
            assert_same_vectors(load_vectors(*pair[0]), load_vectors(*pair[1]))
            assert_same_drafts(workspace, expected, week, [theirs.encoder])
            assert_same_examples(workspace, expected, week)


def assert_same_drafts(workspace, expected, week, encoders):
    """And the texts as they were written, from which they are made."""
    stores = workspace.week(week), expected.week(week)
    ours, theirs = ((store, store.read(FILTER.name, FILTER.manifest)) for store in stores)
    assert load_posts(*ours, WRITTEN).equals(load_posts(*theirs, WRITTEN))
    for encoder in encoders:
        ours, theirs = ((store, store.read(draft_name(encoder), Drafted)) for store in stores)
        assert ours[1].files.keys() == theirs[1].files.keys()
        assert load_posts(*ours, "drafts").equals(load_posts(*theirs, "drafts"))
        if theirs[1].is_whole:
            assert ours[1].files["hashes"] == theirs[1].files["hashes"]
            assert_same_vectors(load_vectors(*ours), load_vectors(*theirs))


def assert_same_examples(workspace, expected, week):
    ours, theirs = (
        load_posts(built.week(week), ranked, "examples")
        if (ranked := FIT.result(WorkspaceState(built), week)) and "examples" in ranked.files
        else None
        for built in (workspace, expected)
    )
    assert (ours is None) == (theirs is None)
    if theirs is not None:
        assert_frame_equal(ours, theirs, rel_tol=2**-9, abs_tol=2**-9)  # they have half precision


def assert_same_vectors(ours, theirs):
    np.testing.assert_array_max_ulp(np.asarray(ours), np.asarray(theirs), maxulp=1)
