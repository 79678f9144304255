"""Encoding a week in parts, side by side. The encode stage then finds every vector made.

A part is a range of rows, so no text travels. Its worker holds the week's lock only to hand in.
"""

import time

import numpy as np
from numpy.typing import NDArray

from tagdrift.pipeline.stages.encode import ENCODE, count_handed_in, pinned_encoder, under_way
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.vector_cache import VectorCache, hashes_of
from tagdrift.storage.store import InputsChanged, retry_on_swap
from tagdrift.storage.tables import scan_files
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


@retry_on_swap
def split_week(workspace: Workspace, week: Week, most_posts: int) -> list[range]:
    """Ranges of the week's rows, with equal shares of the posts that have no vector."""

    rows, _, _ = _unencoded(WorkspaceState(workspace), week, slice(None))
    shares = np.array_split(rows, -(-len(rows) // most_posts)) if len(rows) else []
    return [range(share[0], share[-1] + 1) for share in shares]


@retry_on_swap
def encode_part(workspace: Workspace, week: Week, rows: range) -> None:
    before = WorkspaceState(workspace)
    _, texts, hashes = _unencoded(before, week, slice(rows.start, rows.stop))
    if not texts:
        return
    encoder, started = pinned_encoder(before), time.perf_counter()
    vectors = encoder.encode(texts)
    seconds = time.perf_counter() - started
    with workspace.week(week).writing() as writer:
        state = WorkspaceState(workspace)
        if ENCODE.fingerprint(state, week) != ENCODE.fingerprint(before, week):
            raise InputsChanged  # some of these texts may have been erased since
        if ENCODE.is_stale(state, week):
            writer.earlier_seconds = seconds
            cache = VectorCache(writer.store, stored := ENCODE.result(state, week))
            cache.add(hashes, vectors)
            encoded = count_handed_in(writer, stored) + len(hashes)
            writer.publish(ENCODE.key(state), under_way(week, cache.save(writer), encoded))


def _unencoded(
    state: WorkspaceState, week: Week, rows: slice
) -> tuple[NDArray[np.intp], list[str], NDArray[np.uint64]]:
    """The places among `rows` of the posts with no vector, their texts, and the texts' hashes."""
    store, filtered = state.workspace.week(week), FILTER.result(state, week)
    texts: list[str] = []
    if filtered and ENCODE.is_stale(state, week):
        posts = scan_files(store.path(filtered, "posts"))
        texts = posts.select("text")[rows].collect()["text"].to_list()
    hashes = hashes_of(texts)
    missing = VectorCache(store, ENCODE.result(state, week)).missing(hashes)
    return missing, [texts[place] for place in missing], hashes[missing]
