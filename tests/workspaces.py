"""Building workspaces without Prefect, and comparing what they hold."""

import numpy as np
import pytest
from invented_posts import write_posts

from tagdrift.jobs.encode import encode_posts
from tagdrift.jobs.encoder import pin_encoder
from tagdrift.jobs.evaluate import evaluate_week
from tagdrift.jobs.filter import filter_posts
from tagdrift.jobs.fit import fit_ranker
from tagdrift.jobs.hydrate import hydrate_sources
from tagdrift.jobs.index import index_posts
from tagdrift.jobs.plan import plan_weeks
from tagdrift.jobs.repair import heal
from tagdrift.jobs.retrain import retrain_week
from tagdrift.storage.history import load_posts, load_vectors
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import parse_weeks

ROUNDING = 1e-6  # of a score
STAGES = filter_posts, encode_posts, index_posts, fit_ranker, retrain_week, evaluate_week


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
    worked_on = []
    while plan := plan_weeks(Survey(workspace), weeks and parse_weeks(weeks)):
        assert len(worked_on) < 200, "the plan does not settle"
        for week in plan:
            for job in STAGES:
                job(workspace, week)
            worked_on.append(week)
    return worked_on


def assert_same_state(workspace, expected):
    """Equal posts, vectors, funnels and scores, with nothing stale and no stray file."""
    ours, theirs = Survey(workspace), Survey(expected)
    assert ours.started_weeks == theirs.started_weeks
    assert theirs.started_weeks
    assert not [path for shelf in workspace.shelves() for path in shelf.leftovers()]
    for week in ours.started_weeks:
        assert ours.first_stale_stage(week) is None
        assert ours.funnel(week) == theirs.funnel(week)
        assert ours.scores(week).keys() == theirs.scores(week).keys()
        for method, scored in theirs.scores(week).items():
            assert ours.scores(week)[method].metrics == pytest.approx(scored.metrics, abs=ROUNDING)
        if theirs.has_posts(week):
            pair = [(each.workspace.week(week), each.indexed(week)) for each in (ours, theirs)]
            assert load_posts(*pair[0]).equals(load_posts(*pair[1]))
            assert_same_vectors(load_vectors(*pair[0]), load_vectors(*pair[1]))


def assert_same_vectors(ours, theirs):
    np.testing.assert_array_max_ulp(np.asarray(ours), np.asarray(theirs), maxulp=1)
