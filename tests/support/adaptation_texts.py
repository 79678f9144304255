"""Two periods of six topics. `mask` belongs to the first, and later to the second."""

import random

TOPICS = [[f"{topic}{letter}x" for letter in "abcdefgh"] for topic in "pqrstu"]
VOCABULARY = ["mask", "zoom", *(word for topic in TOPICS for word in topic)]


def invent(period, count=900):
    draw, texts = random.Random(period), []
    for number in range(count):
        words = draw.sample(TOPICS[number % 6], 5)
        if number % 6 == period:
            words[draw.randrange(5)] = "mask"
        texts.append(" ".join(words))
    return texts


EARLIER_TEXTS, LATER_TEXTS = invent(0), invent(1)
