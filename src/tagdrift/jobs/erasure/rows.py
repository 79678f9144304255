"""Rewriting the record: sources' rows, lists of ids, look-up caches and collected files."""

from collections import Counter

import polars as pl

from tagdrift.jobs.erasure.traces import Traces, find_traces
from tagdrift.jobs.id_lists import catch_lists_up
from tagdrift.jobs.platform_sources import take_in_arrivals
from tagdrift.posts.reasons import Reason
from tagdrift.storage.history import load_posts
from tagdrift.storage.manifests import HYDRATE, Hydrated, Manifest, Parts
from tagdrift.storage.marks import Marks
from tagdrift.storage.parts import rewritten, scan_parts, write_rows
from tagdrift.storage.shelf import Shelf, Writer
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace


def erase_rows(workspace: Workspace, traces: Traces) -> None:
    """Hold the lock `sources`."""
    before = _data_files(workspace)
    take_in_arrivals(workspace)  # so that collected posts are counted like any source's
    if _data_files(workspace) != before:
        traces = find_traces(workspace, traces.marks)
    for shelf in workspace.shelves():
        for name, manifest in shelf.read_all(Manifest).items():
            is_parts = "0" in manifest.files
            if is_parts and _has_traces(shelf, manifest, traces):
                _rewrite_table(shelf, name, traces.marks)
    for key, hydrated in Survey(workspace).hydrated.items():
        if _has_traces(shelf := workspace.source(key), hydrated, traces):
            with shelf.writing() as writer:
                writer.earlier_seconds = hydrated.seconds
                writer.publish(HYDRATE, _without(writer, hydrated, traces))
    catch_lists_up(workspace)


def _data_files(workspace: Workspace) -> list[set[str]]:
    return [shelf.data_files() for shelf in workspace.record_shelves()]


def _has_traces(shelf: Shelf, manifest: Manifest, traces: Traces) -> bool:
    return any(traces.are_in(shelf, name) for name in manifest.files.values())


def _rewrite_table(shelf: Shelf, name: str, marks: Marks) -> None:
    with shelf.writing() as writer:
        if table := shelf.read(name, Parts):
            rows = scan_parts(shelf, table, pl.Schema()).collect()
            writer.publish(name, rewritten(writer, table, rows.filter(~marks.name(rows)).lazy()))


def _without(writer: Writer, manifest: Hydrated, traces: Traces) -> Hydrated:
    if manifest.listed:  # its rows are made again from the answers, once it is seen to be behind
        behind = {
            group: listed.model_copy(update={"answers": None})
            for group, listed in manifest.listed.items()
        }
        return manifest.model_copy(update={"listed": behind})
    changed = manifest.model_copy(deep=True)
    for week, height in manifest.kept.items():
        if not traces.are_in(writer.shelf, manifest.files[week]):
            continue
        rows = load_posts(writer.shelf, manifest, role=week)
        if len(left := rows.filter(~traces.marks.name(rows))):
            changed.files[week], changed.kept[week] = (
                write_rows(writer, week, left.lazy()),
                len(left),
            )
        else:
            del changed.files[week], changed.kept[week]
        is_earlier = week in manifest.dropped_earlier and not manifest.dropped.get(week)
        counts = changed.dropped_earlier if is_earlier else changed.dropped
        erased = Counter({Reason.ERASED.value: height - len(left)})
        counts[week] = dict(Counter(counts.get(week)) + erased)
    return changed.model_copy(update={"weeks": list(changed.kept)})
