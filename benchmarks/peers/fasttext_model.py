"""fastText's supervised classifier, retrained on a history."""

import tempfile
from pathlib import Path

import polars as pl

from tagdrift.methods.interface import PREDICTIONS, History, Queries
from tagdrift.posts.words import words_of

LABEL = "__label__"


class FastText:
    def __init__(self, history: History, author: bool = False, **parameters: object) -> None:
        import fasttext

        self._author = author
        posts = history.posts.sample(fraction=1, shuffle=True, seed=0)
        labels = posts["hashtags"].list.eval(LABEL + pl.element()).list.join(" ")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "posts.txt"
            path.write_text("\n".join(labels + " " + self._lines(posts)) + "\n")
            self._model = fasttext.train_supervised(str(path), thread=1, verbose=0, **parameters)

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        labels, chances = self._model.predict(self._lines(queries.posts).to_list(), top)
        rows = [
            (query, label.removeprefix(LABEL), float(chance))
            for query, found in enumerate(zip(labels, chances, strict=True))
            for label, chance in zip(*found, strict=True)
        ]
        return pl.DataFrame(rows, PREDICTIONS, orient="row")

    def _lines(self, posts: pl.DataFrame) -> pl.Series:
        # A post is the mean of its words, so the author needs a few to be heard.
        author = [pl.format("@{}", "author").fill_null("")] * (3 * self._author)
        words = words_of(pl.col("text")).list.join(" ")
        return posts.select(pl.concat_str(words, *author, separator=" ")).to_series()
