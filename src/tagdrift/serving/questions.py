"""Requests, prepared as stored posts are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import polars as pl

from tagdrift.methods.interface import Prediction, Queries, Ranking
from tagdrift.methods.ranker.features.texts import TextBatch
from tagdrift.methods.ranker.model import LearnedRanker
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.posts.hashtags import has_word, without_hashtags, written_out
from tagdrift.posts.notations import as_stored, hashtags_by
from tagdrift.posts.rules import HashtagRule
from tagdrift.serving.moments import timed
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.sources.cells import unescaped, well_formed

_IS_TEXT = has_word(pl.col("text")).alias("is_text")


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
        posts = as_posts(requests, rule)
        posts.hstack(timed([request.at for request in requests], held), in_place=True)
        present = posts["spellings"].to_list() if "spellings" in posts else [[]] * posts.height
        return cls(requests, posts, TextBatch(state, posts), present)

    def words(self, query: int) -> list[str]:
        tokens = self.batch.tokens
        return tokens.written[tokens.starts[query] : tokens.starts[query + 1]]

    def is_hashtags_alone(self, query: int) -> bool:
        return "is_wordless" in self.posts and self.posts["is_wordless"][query]

    def predictions(self, ranker: Ranking, queries: Queries, top: int) -> list[Prediction]:
        """For those that have a word."""
        if isinstance(ranker, LearnedRanker):
            found = ranker.rows(queries, top, self.batch)
        else:
            found = ranker.predict(queries, top).rows()
        is_text = self.posts["is_text"].to_list()
        return [prediction for prediction in found if is_text[prediction[0]]]


def as_posts(requests: Sequence[SuggestionRequest], rule: HashtagRule = "x") -> pl.DataFrame:
    """For one short text each Polars call counts, so those that would change nothing are spared."""
    names = [request.author and well_formed(request.author) for request in requests]
    texts = [well_formed(request.text) for request in requests]
    written, together = pl.Series("text", texts, pl.String), "".join(texts)
    if "&" in together:
        written = unescaped(written).alias("text")
    # A caller may give an author's handle or id.
    authors = [pl.Series(column, names, pl.String) for column in ("author", "author_id")]
    posts, has_sign = pl.DataFrame([written, *authors]), not {"#", "\uff03"}.isdisjoint(together)
    cleaned = posts.with_columns(_cleaning(rule, has_sign)).with_columns(_IS_TEXT)
    if not has_sign or all(cleaned["is_text"].to_list()):
        return cleaned
    # A text of hashtags alone is about what they say.
    meant = pl.when("is_text").then("text").otherwise(written_out(as_stored(rule, pl.lit(written))))
    return cleaned.with_columns(text=meant, is_wordless=~pl.col("is_text")).with_columns(_IS_TEXT)


@cache
def _cleaning(rule: HashtagRule, has_sign: bool) -> list[pl.Expr]:
    text = pl.col("text")
    if not has_sign:
        return [without_hashtags(text)]
    plain = without_hashtags(as_stored(rule, text))
    return [plain.alias("text"), hashtags_by(rule, text).alias("spellings")]
