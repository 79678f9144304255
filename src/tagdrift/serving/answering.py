"""From requests to suggestions, by the posts that are served at one moment."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import polars as pl

from tagdrift.encoders.interface import Encoder
from tagdrift.methods.interface import PREDICTIONS, History, Queries, Ranking
from tagdrift.methods.options import MethodOptions
from tagdrift.methods.ranking import ranking
from tagdrift.posts.hashtags import find_hashtags, has_word, hashtag_key, without_hashtags
from tagdrift.serving.hashtag_lookup import HashtagLookup
from tagdrift.serving.moments import timed
from tagdrift.serving.options import SuggestOptions
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.serving.suggestions import Explained, Suggestion, at_least
from tagdrift.sources.cells import unescaped, well_formed

if TYPE_CHECKING:
    from tagdrift.methods.ranker.model import RankerModel

Prediction = tuple[int, str, float]  # a row of `PREDICTIONS`: query, hashtag, score


class Answerer:
    """Its history has at least one post. Threads may share it, except during `catch_up`."""

    def __init__(
        self, history: History, method: MethodOptions, model: "RankerModel | None", encoder: Encoder
    ) -> None:
        self.history, self.ranker = history, ranking(method, history, model)
        self._lookup, self._encoder = HashtagLookup(history), encoder

    def catch_up(self, history: History) -> None:
        """With a history that starts with the posts that it has, and has the same `search`."""
        self.ranker.catch_up(history)
        self._lookup.catch_up(history)
        self.history = history

    def answer(
        self, requests: Sequence[SuggestionRequest], options: SuggestOptions
    ) -> list[list[Suggestion]]:
        moments = [request.at for request in requests]
        posts = timed(as_posts(requests), moments, self.history.posts["created_at"])
        cleaned, positions = posts["text"].to_list(), posts["position"].to_list()
        asked = [requests[position] for position in positions]
        queries = Queries.of(posts, self._encoder.encode(cleaned))
        best = self._best_allowed(queries, asked, posts["spellings"].to_list(), options)
        explained = [prediction for prediction in best if asked[prediction[0]].explain]
        evidence = iter(_evidence(self.ranker, queries, explained) if explained else ())
        results: list[list[Suggestion]] = [[] for _ in requests]
        for query, key, score in best:
            found = self._lookup.spelling(key, cleaned[query]), round(score, 4)
            if asked[query].explain:
                near = self._lookup.nearest_posts(key, queries[query : query + 1])
                results[positions[query]].append(Explained(*found, next(evidence), near))
            else:
                results[positions[query]].append(Suggestion(*found))
        return [
            at_least(request.min_score or 0, found)
            for request, found in zip(requests, results, strict=True)
        ]

    def _best_allowed(
        self,
        queries: Queries,
        asked: Sequence[SuggestionRequest],
        written: list[list[str]],
        options: SuggestOptions,
    ) -> list[Prediction]:
        """Each query's best, less the hashtags that it has and those that are blocked."""
        blocked = {hashtag_key(hashtag).strip().lstrip("#") for hashtag in options.blocked}
        present = [set(map(hashtag_key, tags)) for tags in written]
        top = max((request.top for request in asked), default=1)
        spare = len(blocked) + max(map(len, present), default=0)
        by_query: list[list[Prediction]] = [[] for _ in present]
        for query, key, score in self.ranker.predict(queries, top + spare).iter_rows():
            is_allowed = key not in present[query] and key not in blocked
            if is_allowed and len(by_query[query]) < asked[query].top:
                by_query[query].append((query, key, score))
        return [prediction for best in by_query for prediction in best]


def as_posts(requests: Sequence[SuggestionRequest]) -> pl.DataFrame:
    """The texts that have a word, prepared as stored posts are, each with its `position`."""
    names = [request.author and well_formed(request.author) for request in requests]
    texts = [well_formed(request.text) for request in requests]
    written = pl.Series(texts, dtype=pl.String)
    if any("&" in text for text in texts):  # for one short text, each Polars call counts
        written = unescaped(written)
    text = pl.col("text")
    return (
        pl.DataFrame({"text": written, "author": pl.Series(names, dtype=pl.String)})
        .with_columns(
            text=without_hashtags(text),
            spellings=find_hashtags(text),
            author_id="author",  # a caller may give either
        )
        .with_row_index("position")
        .filter(has_word(text))
    )


def _evidence(
    ranker: Ranking, queries: Queries, predictions: list[Prediction]
) -> list[dict[str, float]]:
    """For each prediction, its contributions by name, the largest first."""
    found = ranker.evidence(queries, pl.DataFrame(predictions, PREDICTIONS, orient="row"))
    ordered = (sorted(weights.items(), key=lambda item: -abs(item[1])) for weights in found)
    return [{name: round(weight, 4) for name, weight in weights} for weights in ordered]
