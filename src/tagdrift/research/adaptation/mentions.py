"""The graph of who mentions whom, and a node2vec vector for each account in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.neural.added_layers.dcwe import DIMENSIONS, NEIGHBOURS, account_keys
from tagdrift.research.periods import Period

_MENTION = r"\B@[\w.@-]*\w"  # also Bluesky's name.host and Mastodon's name@host
_MOST_EDGES = 200_000  # the most used
_WALKS, _STEPS, _MOST_WALKS = 20, 20, 200_000  # from each account, in each, and in all


class Graph(NamedTuple):
    """The buffers of a `GraphAttention`."""

    keys: NDArray[np.int64]
    features: NDArray[np.float32]
    neighbours: NDArray[np.int64]


def mentions(periods: Sequence[Period]) -> pl.DataFrame:
    """How many `texts` of each `author` name each other `account`, which need not be an author."""
    posts = pl.concat(period.texts for period in periods).drop_nulls("author")
    handle = pl.col("handle").str.to_lowercase().str.strip_prefix("@")
    owners = posts.select(handle, account="author").unique("handle", keep="last")
    handles = pl.col("text").str.to_lowercase().str.extract_all(_MENTION).list.unique()
    named = posts.select("author", handle=handles)
    return (
        named.explode("handle")
        .drop_nulls()
        .with_columns(handle)
        .join(owners, on="handle", how="left")
        .select("author", account=pl.coalesce("account", "@" + pl.col("handle")))
        .filter(pl.col("author") != pl.col("account"))
        .group_by("author", "account")
        .agg(texts=pl.len())
        .sort("texts", "author", "account", descending=True)
        .head(_MOST_EDGES)
    )


def graph_of(mentioned: pl.DataFrame, seed: int) -> Graph:
    """Edges go both ways. An account's neighbours are those it has the most mentions with."""
    ends = [account_keys(mentioned[end].to_list()) for end in ("author", "account")]
    keys, places = np.unique(ends, return_inverse=True)
    texts = np.tile(mentioned["texts"].to_numpy(), 2)
    both = pl.DataFrame({"one": places.ravel(), "other": places[::-1].ravel(), "texts": texts})
    edges = both.group_by("one", "other").sum().sort("one", -pl.col("texts").cast(int), "other")
    one, other = edges["one"].to_numpy(), edges["other"].to_numpy()
    starts = one.searchsorted(np.arange(len(keys) + 1))
    neighbours = np.full((len(keys), NEIGHBOURS), -1)
    neighbours[:, 0] = np.arange(len(keys))
    column = 1 + np.arange(len(one)) - starts[one]
    fits = column < NEIGHBOURS
    neighbours[one[fits], column[fits]] = other[fits]
    return Graph(keys, _node2vec(starts, other, seed), neighbours)


def _node2vec(starts: NDArray[np.intp], others: NDArray[np.intp], seed: int) -> NDArray[np.float32]:
    """With p = q = 1, so that a walk takes any edge alike."""
    from gensim.models import Word2Vec

    random, accounts = np.random.default_rng(seed), len(starts) - 1
    rounds = min(max(_MOST_WALKS // accounts, 1), _WALKS)
    steps = [random.permutation(np.tile(np.arange(accounts), rounds))]
    for _ in range(_STEPS - 1):
        steps.append(others[random.integers(starts[steps[-1]], starts[steps[-1] + 1])])
    names = np.arange(accounts).astype(str).astype(object)
    walks = names[np.array(steps).T].tolist()
    skip_gram = {"vector_size": DIMENSIONS, "sg": 1, "min_count": 1, "epochs": 1}
    model = Word2Vec(walks, workers=1, seed=seed, **skip_gram)
    centred = model.wv[names] - model.wv.vectors.mean(axis=0)
    return centred / centred.std()  # type: ignore[no-any-return]
