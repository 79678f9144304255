"""Checking what an app sends as posts, each by itself."""

import math
from collections.abc import Sequence
from datetime import date
from functools import partial
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from tagdrift.digests import digest
from tagdrift.posts.hashtags import cleaned_texts, has_word
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import first_reason
from tagdrift.sources.dates import to_utc
from tagdrift.sources.normalize import RawPost, raw_frame, to_rows, with_ids
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.post_ids import is_rounded

MAX_CHARACTERS = 25_000  # the longest post on X
MAX_NAME_CHARACTERS = 500
MAX_HASHTAGS = 100

_Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_CHARACTERS)]


class NewPost(msgspec.Struct, forbid_unknown_fields=True):
    """As an app sends it. One with no `id` or no `text` is dropped under that reason."""

    id: _Name | int | None = None
    text: Annotated[str, msgspec.Meta(max_length=MAX_CHARACTERS)] | None = None
    created_at: _Name | float | None = None
    author: _Name | int | None = None
    author_id: _Name | int | None = None
    hashtags: Annotated[list[_Name], msgspec.Meta(max_length=MAX_HASHTAGS)] | None = None


class CheckedPost(NamedTuple):
    raw: RawPost
    mark: int | None  # a keyed hash of all of it, which is stored only if it is dropped
    problem: str | None = None


def checked(given: Any, key: str) -> CheckedPost:
    mark = None
    try:
        mark = int(digest(key, ascii(given)), 16)
        if isinstance(given, dict):
            given = {name: _plain(value) for name, value in given.items()}
        post = msgspec.convert(given, NewPost)
        cells = post.id, post.created_at, post.author, post.author_id
        name, time, *author = (
            None if cell is None else str(cell).strip() or None for cell in cells
        )
    except (msgspec.ValidationError, ValueError, RecursionError) as error:
        is_told = isinstance(error, msgspec.ValidationError)
        problem = ascii(str(error)[:100])[1:-1] if is_told else "It is not what JSON can hold."
        return CheckedPost(RawPost(dropped=Reason.MALFORMED), mark, problem)
    tags = post.hashtags or ()
    return CheckedPost(
        RawPost(name, time, post.text, author[0], author[1], tags, escaped=True), mark
    )


def _plain(cell: Any) -> object:
    """A data frame's cell, as JSON would have it."""
    if isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, float) and math.isnan(cell):
        return None
    return cell.isoformat() if isinstance(cell, date) else cell


def rows_of(posts: Sequence[RawPost], options: ReadOptions) -> pl.DataFrame:
    """A `ROW` for each."""
    raw = with_ids(raw_frame(posts, range(len(posts))))
    # One post cannot tell whether 03/04 is in March, as a whole file can.
    orders = [True, False] if options.date_order == "auto" else [options.date_order == "day-first"]
    times = [to_utc(raw["time"], options.timezone, partial(bool, order)) for order in orders]
    raw = raw.with_columns(
        time=pl.when(times[0] == times[-1]).then(times[0]),
        dropped=pl.coalesce("dropped", first_reason({Reason.NO_ID: is_rounded(pl.col("id"))})),
    )
    rows = to_rows(raw, options.timezone, bool)
    no_words = first_reason({Reason.NO_WORDS: ~has_word(pl.lit(cleaned_texts(rows)))})
    return rows.with_columns(dropped=pl.coalesce("dropped", no_words))
