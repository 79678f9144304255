"""What the ranker learns from: a week's posts, in each form and under each kind of cutoff."""

import math
from datetime import timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.cutoffs import DAILY, LIVE, WEEKLY
from tagdrift.methods.interface import Drafts, Queries, days_of
from tagdrift.methods.ranker.candidates import Candidates, FeatureExtractor
from tagdrift.methods.ranker.state.feature_state import FeatureState
from tagdrift.posts.drafts import drafted_share
from tagdrift.posts.sampling import Hashes, draws, fair_order, id_hashes

IS_USED, WEIGHT = "is_used", "weight"  # the other columns are features

# So that one model serves a live feed, a weekly batch and a paused one.
_CUTOFFS = WEEKLY, DAILY, LIVE, WEEKLY - timedelta(weeks=3)
_CUTOFF_SHARES = 0.42, 0.2, 0.3, 0.08
_WITH_HOLES = 3  # for each post that is drafted
_ANONYMOUS, _REWORDED = 0.3, 0.05
_LOWER_CASE = 0.25  # of drafts
# The share of unused candidates that is kept, by how many lists proposed one: most are easy.
_KEPT = np.array([0, 0.1, 0.18, 0.18, 0.4])
_KEPT_AMONG = 2_400  # queries; with fewer, more is kept


def examples_of(
    extractor: FeatureExtractor, posts: pl.DataFrame, vectors: NDArray[np.float16], drafts: Drafts
) -> pl.DataFrame:
    """A row of numbers for each candidate that is kept. The extractor's state holds the week."""
    chosen = _worth_learning_from(extractor.state, posts)

    asked, queries, hashes = _questions(posts, vectors, drafts.of_posts(chosen), chosen)
    shares = np.minimum(1, _KEPT * max(1, _KEPT_AMONG / len(queries)))

    def labelled(found: Candidates) -> pl.DataFrame:
        used = asked["hashtags"].gather(found.rows)
        users = found.rows.repeat(used.list.len().to_numpy())
        is_used = found.are_among(users, used.explode().to_list())
        share = np.where(is_used, 1, shares.take(found.proposals, mode="clip"))
        kept = draws(hashes[found.queries], found.pairs.hashtags + 16) < share
        # Half precision is more than the trees tell apart, and takes far less room.
        features = found.features[:, kept].clip(max=6e4).astype(np.float16)
        columns = dict(zip(found.feature_names, features, strict=True))
        return pl.DataFrame({**columns, IS_USED: is_used[kept], WEIGHT: 1 / share[kept]})

    batches = extractor.map_batches(queries, extractor.options.evidence, labelled)
    return pl.concat(batches) if batches else pl.DataFrame()


def _worth_learning_from(state: FeatureState, posts: pl.DataFrame) -> NDArray[np.intp]:
    """Positions in a random order. A post that weighs little in the features seldom teaches."""
    order = fair_order(posts)
    influence = state.influence[state.posts_before(days_of(posts)[:1]) + order]
    return np.compress(draws(id_hashes(posts[order]), 5) * np.median(influence) < influence, order)


def _questions(
    posts: pl.DataFrame, vectors: NDArray[np.float16], drafts: Drafts, chosen: NDArray[np.intp]
) -> tuple[pl.DataFrame, Queries, Hashes]:
    """For each query: its post, itself, and the hash that its draws come from."""
    with_holes = np.resize(
        chosen, math.ceil(_WITH_HOLES * drafted_share(posts.height) * len(chosen))
    )
    asked = posts[np.append(with_holes, drafts.rows["post"].to_numpy())]
    # A post that is asked about several times gets other draws each time.
    turn = np.append(np.arange(len(with_holes)) // len(chosen), np.full(len(drafts), _WITH_HOLES))
    hashes = id_hashes(asked) + turn.astype(np.uint64)
    texts = pl.concat([asked["text"][: len(with_holes)], drafts.rows["text"]])
    varied = _varied(asked.with_columns(text=texts), hashes, is_draft=turn == _WITH_HOLES)
    vectors = np.vstack([vectors[with_holes], drafts.vectors.reshape(-1, vectors.shape[1])])
    return asked, _reworded(Queries.of(varied, vectors), draws(hashes, 4) < _REWORDED), hashes


def _varied(posts: pl.DataFrame, hashes: Hashes, is_draft: NDArray[np.bool_]) -> pl.DataFrame:

    kind = pl.Series(np.digitize(draws(hashes, 1), np.cumsum(_CUTOFF_SHARES)[:-1]))
    is_signed = pl.Series(draws(hashes, 2) >= _ANONYMOUS)
    is_lower_case = pl.Series(is_draft & (draws(hashes, 3) < _LOWER_CASE))
    return posts.with_columns(
        pl.when(is_signed).then(pl.col("author", "author_id")).name.keep(),
        text=pl.when(is_lower_case).then(pl.col("text").str.to_lowercase()).otherwise("text"),
        cutoff=pl.coalesce(
            pl.when(kind == number).then(when) for number, when in enumerate(_CUTOFFS)
        ),
    )


def _reworded(queries: Queries, is_chosen: NDArray[np.bool_]) -> Queries:
    """Stands in for the same thought in words that no post has, which only its vector tells.

    The text becomes a few words of another's, and the vector is blurred.
    """
    vectors = queries.vectors.astype(np.float32)
    blurred = (vectors + 1.2 * np.roll(vectors, vectors.shape[1] // 2, axis=1)) / math.hypot(1, 1.2)
    others = (
        pl.col("text").reverse().str.split(" ").list.gather_every(3).list.head(5).list.join(" ")
    )
    return Queries(
        queries.posts.with_columns(
            text=pl.when(pl.Series(is_chosen)).then(others).otherwise("text")
        ),
        np.where(is_chosen[:, None], blurred, vectors).astype(np.float16),
    )
