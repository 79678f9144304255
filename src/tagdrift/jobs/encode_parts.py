"""Encoding a week in parts, side by side. `encode_posts` then finds every vector made.

A part is a range of rows, so no text travels. Its worker holds the week's lock only to hand in.
"""

import time

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.digests import text_hashes
from tagdrift.jobs.encode import hand_in, stored_hashes
from tagdrift.jobs.encoder import pinned_encoder
from tagdrift.stages import Stage
from tagdrift.storage.shelf import InputsMoved, despite_swaps
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


def split_week(workspace: Workspace, week: Week, most_posts: int) -> list[range]:
    """Ranges of the week's rows, with equal shares of the posts that have no vector."""

    def attempt() -> list[range]:
        rows, _, _ = _unencoded(Survey(workspace), week, slice(None))
        shares = np.array_split(rows, -(-len(rows) // most_posts)) if len(rows) else []
        return [range(share[0], share[-1] + 1) for share in shares]

    return despite_swaps(attempt)


def encode_part(workspace: Workspace, week: Week, rows: range) -> None:
    def attempt() -> None:
        before = Survey(workspace)
        _, texts, hashes = _unencoded(before, week, slice(rows.start, rows.stop))
        if not texts:
            return
        encoder, started = pinned_encoder(before), time.perf_counter()
        vectors = encoder.encode(texts)
        seconds = time.perf_counter() - started
        with workspace.week(week).writing() as writer:
            survey = Survey(workspace)
            if survey.wanted_encode(week) != before.wanted_encode(week):
                raise InputsMoved  # some of these texts may have been erased since
            if survey.is_stale(week, Stage.ENCODE):
                writer.earlier_seconds = seconds
                hand_in(survey, writer, week, (hashes, vectors))

    despite_swaps(attempt)


def _unencoded(
    survey: Survey, week: Week, rows: slice
) -> tuple[NDArray[np.intp], list[str], NDArray[np.uint64]]:
    """The places among `rows` of the posts with no vector, their texts, and the texts' hashes."""
    shelf, filtered = survey.workspace.week(week), survey.filtered(week)
    texts: list[str] = []
    if filtered and survey.is_stale(week, Stage.ENCODE):
        with shelf.path(filtered, "posts").open("rb") as file:
            texts = pl.scan_parquet(file).select("text")[rows].collect()["text"].to_list()
    hashes = np.asarray(text_hashes(texts) if texts else [], np.uint64)
    stored = survey.encoded(week)
    missing = np.flatnonzero(~np.isin(hashes, stored_hashes(shelf, stored) if stored else []))
    return missing, [texts[place] for place in missing], hashes[missing]
