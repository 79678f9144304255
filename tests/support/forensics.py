"""Looking for a post in every file of a workspace: as bytes, and through each format's reader."""

import base64
import sqlite3
from contextlib import closing

import duckdb
import faiss
import numpy as np
import polars as pl

from tagdrift.pipeline.stages.draft import Drafted
from tagdrift.pipeline.stages.index import Indexed
from tagdrift.pipeline.vector_cache import hashes_of
from tagdrift.storage.tables import load_posts, load_vectors


def vectors_of(workspace, word):
    """Of the posts and the drafts that have `word`, under every encoder."""
    return draft_vectors_of(workspace, word) + [
        np.array(vector)
        for store in map(workspace.week, workspace.weeks())
        for indexed in store.read_all(Indexed, "index.*").values()
        for vector in load_vectors(store, indexed)[
            load_posts(store, indexed)["text"].str.contains(word, literal=True).to_numpy()
        ]
    ]


def draft_vectors_of(workspace, word):
    found = []
    for store in map(workspace.week, workspace.weeks()):
        for drafted in store.read_all(Drafted, "draft.*").values():
            if drafted.is_whole:
                texts = [
                    text for text in load_posts(store, drafted, "drafts")["text"] if word in text
                ]
                has_word = np.isin(load_vectors(store, drafted, "hashes"), hashes_of(texts))
                found += list(np.array(load_vectors(store, drafted)[has_word]))
    return found


def files_with(root, words, vectors=()):
    """Paths within `root`, less the inbox, whose files are the user's."""
    needles = [word.lower().encode() for word in words]
    needles += [base64.b64encode(word.encode())[:-4].lower() for word in words]
    needles += [
        vector.astype(kind).tobytes().lower() for vector in vectors for kind in ("f2", "f4")
    ]
    found = set()
    for path in root.rglob("*"):
        name = str(path.relative_to(root))
        if path.is_file() and not name.startswith(("inbox/", "locks/")):
            contents = (name.encode() + path.read_bytes() + _as_read(path).encode()).lower()
            if any(needle in contents for needle in needles) or _has_vector(path, vectors):
                found.add(name)
    return found


def _as_read(path):
    if path.suffix == ".parquet":
        return pl.read_parquet(path).write_json()
    if path.suffix == ".db":
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True, timeout=60)) as store:
            return "\n".join(store.iterdump())
    if path.suffix == ".duckdb":
        with duckdb.connect(path, read_only=True) as catalog:
            views = [name for (name,) in catalog.execute("SHOW TABLES").fetchall()]
            return str([catalog.execute(f"FROM {view}").fetchall() for view in views])
    return ""


def _has_vector(path, vectors):
    if path.suffix == ".faiss" and vectors:
        index = faiss.read_index(str(path))
        assert isinstance(index, faiss.IndexFlat), "a quantised shard cannot be searched this way"
        stored = index.reconstruct_n(0, index.ntotal)
    elif path.suffix == ".npy":
        stored = np.load(path)
    else:
        return False
    alike = (vector for vector in vectors if stored.shape[1:] == vector.shape)
    return any(np.abs(stored - vector).max(axis=1).min() < 0.005 for vector in alike)
