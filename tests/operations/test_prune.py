"""Pruning that is killed, or finds the disk full."""

import errno
import os
import shutil

import pytest
from support.invented_posts import invent_posts
from support.workspaces import build, deliver, new_workspace

from tagdrift.operations.backlog import has_work
from tagdrift.operations.prune import prune_weeks, weeks_to_prune
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.stages.filter import funnel_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage import atomic
from tagdrift.storage.workspace import Workspace

pytestmark = pytest.mark.usefixtures("small_forests")


@pytest.fixture(scope="module")
def _built(tmp_path_factory, model):
    workspace = new_workspace(tmp_path_factory.mktemp("prune") / "workspace", model)
    deliver(workspace, invent_posts("2021-W01..2021-W06"))
    build(workspace)
    return workspace


def copy_of(workspace, folder):
    return Workspace.open(shutil.copytree(workspace.root, folder))


@pytest.fixture
def built(_built, tmp_path):
    return copy_of(_built, tmp_path / "built")


@pytest.fixture(scope="module")
def pruned(_built):
    workspace = copy_of(_built, _built.root.with_name("pruned"))
    prune(workspace)
    return workspace


def prune(workspace):
    prune_weeks(workspace, weeks_to_prune(WorkspaceState(workspace), keep=4))


def files_of(workspace):
    paths = (path for store in workspace.stores() for path in store.folder.glob("*"))
    return {workspace.portable(path) for path in paths if path.suffix != ".spare"}


def results_of(workspace):
    state = WorkspaceState(workspace)
    return {
        week: (funnel_of(state, week), {name: found.metrics for name, found in scores.items()})
        for week in state.weeks
        for scores in [scores_of(state, week)]
    }


def states_during_prune(workspace, folder, monkeypatch):
    """What a kill before each removal, and around each swap, would leave."""
    states = []

    def watch(owner, name):
        real = getattr(owner, name)

        def watched(*arguments, **options):
            if not states or files_of(states[-1]) != files_of(workspace):
                states.append(copy_of(workspace, folder / str(len(states))))
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, watched)

    watch(atomic, "_flush")
    watch(type(workspace.root), "unlink")
    prune(workspace)
    monkeypatch.undo()
    return [state for state in states if files_of(state) != files_of(workspace)]


def fill_disk(workspace, monkeypatch):
    """From now on, a write fails if it would leave the workspace larger than it is."""

    def used():
        return sum(path.stat().st_size for path in workspace.root.rglob("*") if path.is_file())

    def flush(_):
        if used() > capacity:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    capacity = used()
    monkeypatch.setattr(atomic, "_flush", flush)
    monkeypatch.setattr(
        "tagdrift.operations.prune.refresh_catalog", lambda _: None
    )  # larger than these


@pytest.mark.parametrize("is_full", [False, True])
def test_prune_ends_the_same_wherever_it_was_killed(
    built, pruned, tmp_path, monkeypatch, tagdrift_command, is_full
):
    if is_full:
        fill_disk(built, monkeypatch)
    states = states_during_prune(built, tmp_path / "kills", monkeypatch)
    monkeypatch.setattr("tagdrift.operations.prune.refresh_catalog", lambda _: None)  # slow
    assert len(states) > 10
    assert files_of(built) == files_of(pruned)
    for killed in states:
        said = tagdrift_command("-w", killed.root, "prune", "--keep", 4, "--yes")
        assert "Pruned" in said.err
        assert files_of(killed) == files_of(pruned)
        assert results_of(killed) == results_of(pruned)


def test_a_run_finishes_what_was_marked_with_no_retention_set(built, pruned, tmp_path, monkeypatch):
    states = states_during_prune(built, tmp_path / "kills", monkeypatch)
    marked = [state for state in states if not weeks_to_prune(WorkspaceState(state), keep=4)]
    for killed in (marked[0], marked[-1]):
        assert has_work(WorkspaceState(killed), None)
        build(killed)
        assert files_of(killed) == files_of(pruned)
        assert results_of(killed) == results_of(pruned)
        assert not has_work(WorkspaceState(killed), None)


def test_a_run_repairs_what_was_given_up_for_room(built, tmp_path, monkeypatch):
    results = results_of(built)
    fill_disk(built, monkeypatch)
    states = states_during_prune(built, tmp_path / "kills", monkeypatch)
    killed = [
        state for state in states if not any(map(WorkspaceState(state).pruned, state.weeks()))
    ][-1]
    assert build(killed)
    assert results_of(killed) == results
