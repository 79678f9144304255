"""Training word2vec, at one budget for every method that needs it."""

from typing import Any

import polars as pl

DIMENSIONS, WINDOW = 100, 5
MOST_TEXTS = 300_000  # in one model, besides those that a method cannot do without
_FEWEST_EPOCHS, _MOST_EPOCHS, _TEXTS_TO_SEE = 5, 50, 50_000  # few texts take more epochs


def word2vec(spaced: pl.Series, dimensions: int, seed: int, **kind: float) -> Any:
    from gensim.models import Word2Vec

    words: dict[str, str] = {}  # one copy of each
    sentences = [[words.setdefault(word, word) for word in text.split()] for text in spaced]
    epochs = min(max(_TEXTS_TO_SEE // len(spaced), _FEWEST_EPOCHS), _MOST_EPOCHS)
    sizes = {"vector_size": dimensions, "window": WINDOW, "epochs": epochs}
    # More threads for one model would make it differ from run to run.
    return Word2Vec(sentences, workers=1, seed=seed, **sizes, **kind)
