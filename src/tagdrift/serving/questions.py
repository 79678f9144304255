"""Requests, prepared as stored posts are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.posts.hashtags import has_word, without_hashtags, written_out
from tagdrift.posts.notations import as_stored, hashtags_by
from tagdrift.posts.rules import HashtagRule
from tagdrift.serving.moments import timed
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.sources.cells import unescaped, well_formed


@dataclass(frozen=True)
class Questions:
    """Each field has a row for each request."""

    requests: Sequence[SuggestionRequest]
    posts: pl.DataFrame
    batch: TextBatch
    present: list[list[str]]  # the hashtags that its text has, as written

    @classmethod
    def of(
        cls,
        requests: Sequence[SuggestionRequest],
        state: FeatureState,
        held: pl.Series,
        rule: HashtagRule,
    ) -> Self:
        """`held` has the times of the stored posts."""
        posts = timed(as_posts(requests, rule), [request.at for request in requests], held)
        present = posts["spellings"].to_list() if "spellings" in posts else [[]] * posts.height
        return cls(requests, posts, TextBatch(state, posts), present)

    def words(self, query: int) -> list[str]:
        tokens = self.batch.tokens
        return tokens.written[int(tokens.starts[query]) : int(tokens.starts[query + 1])].to_list()


def as_posts(requests: Sequence[SuggestionRequest], rule: HashtagRule = "x") -> pl.DataFrame:
    """For one short text each Polars call counts, so those that would change nothing are spared."""
    names = [request.author and well_formed(request.author) for request in requests]
    texts = [well_formed(request.text) for request in requests]
    written, text = pl.Series(texts, dtype=pl.String), pl.col("text")
    if any("&" in text for text in texts):
        written = unescaped(written)
    authors = pl.Series(names, dtype=pl.String)
    # A caller may give an author's handle or id.
    columns = {"text": written, "author": authors, "author_id": authors}
    posts = pl.DataFrame(columns).with_row_index("position")
    if not written.str.contains("[#\uff03]").any():
        return posts.with_columns(without_hashtags(text))
    stored = as_stored(rule, text)
    plain = without_hashtags(stored)
    # A text of hashtags alone is about what they say.
    meant = pl.when(has_word(plain)).then(plain).otherwise(written_out(stored))
    return posts.with_columns(text=meant, spellings=hashtags_by(rule, text))
