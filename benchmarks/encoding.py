"""Encoding speed beside sentence-transformers as it comes, in one run.

It needs only torch, transformers and sentence-transformers, so it runs on a bare GPU host.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
from sentence_transformers import SentenceTransformer

from tagdrift.encoders.options import DEFAULT_MODEL, EncoderOptions
from tagdrift.encoders.pinning import pin_model
from tagdrift.encoders.transformer import TransformerEncoder

ROUNDS = 3


def timed(encode: Callable[[list[str]], np.ndarray], texts: list[str]) -> tuple[float, np.ndarray]:
    started = time.perf_counter()
    vectors = encode(texts)
    return len(texts) / (time.perf_counter() - started), vectors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "texts", type=Path, help="from: tagdrift sql --json 'SELECT text FROM posts'"
    )
    parser.add_argument("--posts", type=int, nargs="+", default=[100, 2000], help="sizes to time")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    corpus = [json.loads(line)["text"] for line in arguments.texts.read_bytes().splitlines()]

    ours = TransformerEncoder(pin_model(EncoderOptions(arguments.model), cleaning=0))
    # float32 is what it takes for published weights, also if these were saved narrower.
    theirs = SentenceTransformer(arguments.model).float()
    for encoder in (ours, theirs):
        encoder.encode(corpus[:200])

    print(f"On {ours.device}, posts a second, the median of {ROUNDS} rounds of fresh texts\n")
    print(
        "| Posts | tagdrift | sentence-transformers | Ratio | Median cosine |\n" + "|---" * 5 + "|"
    )
    draw = np.random.default_rng(0)
    for size in arguments.posts:
        rates, cosines = [], []
        for _ in range(ROUNDS):
            texts = [corpus[place] for place in draw.choice(len(corpus), size, replace=False)]
            (our_rate, a), (their_rate, b) = timed(ours.encode, texts), timed(theirs.encode, texts)
            rates.append((our_rate, their_rate))
            cosines += list((a * b).sum(axis=1))
        our_rate, their_rate = map(median, zip(*rates, strict=True))
        figures = f"{our_rate:,.0f} | {their_rate:,.0f} | {our_rate / their_rate:.1f}"
        print(f"| {size:,} | {figures} | {median(cosines):.4f} |")


if __name__ == "__main__":
    main()
