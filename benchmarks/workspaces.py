"""Copies of workspaces, and those that the sections of `scale` build when they first need them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import PAPERS_WEEK, processes
from benchmarks.bench import Bench
from benchmarks.corpus import week_name
from benchmarks.processes import Usage
from tagdrift.ledger.entries import editing_ledger
from tagdrift.methods.interface import History
from tagdrift.pipeline.configure import Reconfiguration
from tagdrift.pipeline.history import history_of
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stage_list import LOCAL_STAGES, first_stale_stage
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.stages.fit import FIT
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

EARLIER_WEEKS = 3  # fill every method's window, at the paper's size
LAST_WEEK = week_name(EARLIER_WEEKS)
REAL_WEEKS = 48


def new_workspace(root: Path, encoder: str, *sources: Path) -> Workspace:
    """With its encoder fetched and distilled, which a machine does once, and nothing read."""
    shutil.rmtree(root, ignore_errors=True)
    Workspace.at(root).create()
    return with_sources(Reconfiguration.of(Workspace.open(root), encoder=encoder).apply(), *sources)


def with_sources(workspace: Workspace, *files: Path) -> Workspace:
    return workspace.save_settings(lambda now: {"sources": [*now.sources, *map(str, files)]})


def copy_of(workspace: Workspace, root: Path) -> Workspace:
    shutil.rmtree(root, ignore_errors=True)
    return Workspace.open(shutil.copytree(workspace.root, root))


@contextmanager
def temporary_copy(workspace: Workspace, within: Path | None = None) -> Iterator[Workspace]:
    """For a benchmark that changes it."""
    with TemporaryDirectory(dir=within) as folder:
        copy = copy_of(workspace, Path(folder, "workspace"))
        with editing_ledger(copy) as edit:
            edit.manifest.backups.clear()  # or an erasure would reach the real backups
        os.sync()  # or the first write would wait for the copy's
        yield copy


def stored_vectors(history: History) -> np.ndarray:
    runs = np.array_split(np.arange(history.posts.height), 64)  # which bounds the wide copy
    return np.vstack([history.search.vectors(run).astype(np.float16) for run in runs])


@cache
def first_week(bench: Bench, posts: int) -> tuple[Workspace, dict[str, Usage]]:
    """One generated week built up to its shards, each stage in a process of its own."""
    files = bench.generated(posts, weeks=1)
    workspace = new_workspace(bench.folder(f"week-of-{posts}"), bench.encoder, *files)
    usages = {"hydrate": processes.call(hydrate_sources, workspace)}
    for stage in LOCAL_STAGES:
        usages[stage.name] = processes.call(stage.run, workspace, week_name(0))
    return workspace, usages


def full_window(bench: Bench) -> Workspace:
    """The weeks before `LAST_WEEK`, built and not scored."""
    root, posts = bench.folder("window"), bench.scaled(PAPERS_WEEK)
    if not root.exists():
        _, *later = bench.generated(posts, EARLIER_WEEKS)
        with_sources(copy_of(first_week(bench, posts)[0], root), *later)
    processes.call(build_shards, Workspace.open(root), [*map(week_name, range(EARLIER_WEEKS))])
    return Workspace.open(root)


def add_last_week(bench: Bench) -> tuple[Workspace, Usage]:
    """Runs the flow `week` on a copy of the full window. `run` would score the others too."""
    file = bench.generated(bench.scaled(PAPERS_WEEK), EARLIER_WEEKS + 1)[-1]
    window = full_window(bench)
    processes.call(FIT.run, window, LAST_WEEK.shifted(-1))  # as that week's own run would have
    workspace = with_sources(copy_of(window, bench.folder("large")), file)
    usage = processes.call(_run_week_flow, workspace, LAST_WEEK)
    if not _is_whole(workspace):
        raise RuntimeError(f"The flow left a stage of {LAST_WEEK} undone, or a method unscored.")
    return workspace, usage


def large_workspace(bench: Bench) -> Workspace:
    workspace = Workspace.at(bench.folder("large"))
    return workspace if workspace.exists and _is_whole(workspace) else add_last_week(bench)[0]


def real_history(bench: Bench) -> History:
    """The real weeks, under the default encoder."""
    weeks = [*map(week_name, range(max(6, bench.scaled(REAL_WEEKS))))]
    if bench.real_workspace:
        return history_of(WorkspaceState(Workspace.open(bench.real_workspace)), *weeks)
    workspace = Reconfiguration.of(
        Workspace.at(bench.scratch / "real"), [str(bench.real_posts)]
    ).apply()
    build_shards(workspace, weeks)
    return history_of(WorkspaceState(workspace), *weeks)


def build_shards(workspace: Workspace, weeks: list[Week]) -> None:
    hydrate_sources(workspace)
    for week in weeks:
        for stage in LOCAL_STAGES:
            stage.run(workspace, week)


def _run_week_flow(workspace: Workspace, week: Week) -> None:
    from tagdrift.service.runtime import prefect_for

    with prefect_for(workspace):
        from tagdrift.flows.week import build_week

        build_week(week)


def _is_whole(workspace: Workspace) -> bool:
    state = WorkspaceState(workspace)
    is_scored = scores_of(state, LAST_WEEK).keys() >= state.settings.methods.keys()
    return is_scored and not first_stale_stage(state, LAST_WEEK)
