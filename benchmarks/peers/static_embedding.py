"""Encoding a week with sentence-transformers' StaticEmbedding, given our token vectors."""

from pathlib import Path

import numpy as np
import polars as pl
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding

from tagdrift.encoders.options import Pin
from tagdrift.encoders.static import unpack_table
from tagdrift.encoders.token_cache import cached_table

BATCH_SIZE = 2_048  # its default of 32 is slower


def encode(pin: Pin, posts: Path, target: Path) -> None:
    tokenizer, vectors = unpack_table(cached_table(pin, "cpu"))
    embedding = StaticEmbedding(tokenizer, vectors.astype(np.float32))
    model = SentenceTransformer(modules=[embedding], device="cpu")
    texts = pl.read_parquet(posts, columns=["text"])["text"].to_list()
    np.save(target, model.encode(texts, batch_size=BATCH_SIZE, normalize_embeddings=True))
