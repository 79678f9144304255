"""Texts in which a word's meaning is its topic, so that a change can be planted."""

import random

import polars as pl
from support.invented_posts import TOPICS, WORDS, words_of

from tagdrift.research.periods import Period

SWAPPED = words_of(0)[0], words_of(1)[0]
TARGETS = [word for topic in range(TOPICS) for word in words_of(topic)[:2]]


def invent_texts(seed, count=800, swapped=()):
    draw, other = random.Random(seed), dict(zip(swapped, reversed(swapped), strict=True))
    texts = (
        draw.sample(words_of(number % TOPICS), 4) + draw.sample(WORDS[TOPICS * 6 :], 2)
        for number in range(count)
    )
    return [" ".join(other.get(word, word) for word in words) for words in texts]


def write_texts(path, texts):
    path.write_text("\n".join(texts) + "\n", encoding="utf-8")
    return path


def period(texts, name="period"):
    return Period.of(name, pl.DataFrame({"text": texts, "document": range(len(texts))}))
