"""A caller's texts, checked, and prepared as stored posts are."""

from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.posts.hashtags import find_hashtags, has_word, without_hashtags
from tagdrift.sources.cells import unescaped, well_formed

MAX_TOP = 1_000
MAX_CHARACTERS = 100_000


def check_arguments(
    texts: Sequence[str], top: int, authors: Sequence[str | None] | None, min_score: float
) -> None:
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise UsageError("`suggest` takes a list of texts.", 'Write suggest(["a text"]).')
    if not 1 <= top <= MAX_TOP:
        raise UsageError(f"`top` is {top}.", f"Ask for 1 to {MAX_TOP:,} hashtags.")
    if not 0 <= min_score <= 1:
        raise UsageError(f"The least score is {min_score}.", "Scores run from 0 to 1.")
    if authors is not None and len(authors) != len(texts):
        raise UsageError("There are not as many authors as texts.", "Give None where unknown.")
    if any(len(text) > MAX_CHARACTERS for text in texts):
        raise UsageError(f"A text is over {MAX_CHARACTERS:,} characters.", "Give one post each.")


def as_posts(texts: Sequence[str], authors: Sequence[str | None] | None) -> pl.DataFrame:
    """The texts that have a word, as posts of this moment, each with its `position`."""
    names = [name and well_formed(name) for name in authors or [None] * len(texts)]
    written = pl.Series(list(map(well_formed, texts)), dtype=pl.String)
    if any("&" in text for text in texts):  # for one short text, each Polars call counts
        written = unescaped(written)
    text = pl.col("text")
    return (
        pl.DataFrame({"text": written, "author": pl.Series(names, dtype=pl.String)})
        .with_columns(
            text=without_hashtags(text),
            spellings=find_hashtags(text),
            author_id="author",  # a caller may give either
            created_at=datetime.now(UTC),
        )
        .with_row_index("position")
        .filter(has_word(text))
    )
