"""What the ranker learns from: a week's posts, in each form and under each kind of cutoff."""

import math
from datetime import timedelta
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.methods.cutoffs import DAILY, LIVE, WEEKLY
from tagdrift.methods.interface import Drafts, Queries, days_of
from tagdrift.methods.ranker.candidates import Candidates, FeatureExtractor
from tagdrift.methods.ranker.compiled import Flags
from tagdrift.methods.ranker.features.group import Pairs
from tagdrift.methods.ranker.state.feature_state import FeatureState, Total
from tagdrift.posts.drafts import drafted_share
from tagdrift.posts.sampling import draws, fair_order, id_hashes
from tagdrift.posts.schema import who_wrote

IS_USED, WEIGHT = "is_used", "weight"  # the other columns are features

# So that one model serves a live feed, a weekly batch and a paused one.
_CUTOFFS = WEEKLY, DAILY, LIVE, WEEKLY - timedelta(weeks=1), WEEKLY - timedelta(weeks=3)
_CUTOFF_SHARES = 42, 20, 30, 5, 3  # percent
_WITH_HOLES = 3  # for each post that is drafted
_SHORT_WEIGHT = 2  # few stored posts are short, so short texts can be taken as typed
_ANONYMOUS, _ANONYMOUS_IF_SHORT = 0.3, 0.5
_LOWER_CASE = 0.25  # of drafts
_REWORDED = 0.05
_FEW_AUTHORS = 4
# The share of unused candidates that is kept, by how many lists proposed one: most are easy.
_KEPT = np.array([0, 0.1, 0.18, 0.18, 0.4])
_KEPT_AMONG = 2_400  # queries; with fewer, more is kept


def examples_of(
    extractor: FeatureExtractor, posts: pl.DataFrame, vectors: NDArray[np.float16], drafts: Drafts
) -> pl.DataFrame:
    """A row of numbers for each candidate that is kept. The extractor's state holds the week."""
    chosen = _worth_learning_from(extractor.state, posts)
    asked, vectors = _in_each_form(posts, vectors, drafts.of_posts(chosen), chosen)
    hashes, is_short = asked["hash"].to_numpy(), asked["is_short"].to_numpy()
    queries = _reworded(Queries.of(_varied(asked), vectors), draws(hashes, 4) < _REWORDED)
    # A few words with no author could be anyone's, and a stranger uses no one else's own hashtag.
    is_strangers = is_short & queries.posts.select(who_wrote().is_null()).to_series().to_numpy()
    shares = np.minimum(1, _KEPT * max(1, _KEPT_AMONG / len(queries)))

    def labelled(found: Candidates) -> pl.DataFrame:
        used = asked["hashtags"].gather(found.rows)
        users = found.rows.repeat(used.list.len().to_numpy())
        is_used = found.are_among(users, used.explode().to_list())
        is_used &= ~(is_strangers[found.queries] & _is_personal(found.pairs))
        share = np.where(is_used, 1, shares.take(found.proposals, mode="clip"))
        weights = np.where(is_short[found.queries], _SHORT_WEIGHT, 1) / share
        kept = draws(hashes[found.queries], found.pairs.hashtags + 16) < share
        # Half precision is more than the trees tell apart, and takes far less room.
        features = found.features[:, kept].clip(max=6e4).astype(np.float16)
        columns = dict(zip(found.feature_names, features, strict=True))
        return pl.DataFrame({**columns, IS_USED: is_used[kept], WEIGHT: weights[kept]})

    batches = extractor.map_batches(queries, extractor.options.evidence, labelled)
    return pl.concat(batches) if batches else pl.DataFrame()


def _is_personal(pairs: Pairs) -> Flags:
    """Whether a few authors have used each hashtag again and again."""
    authors, uses = pairs.totals[Total.AUTHORS], pairs.totals[Total.USES]
    return np.asarray((authors > 0) & (authors <= _FEW_AUTHORS) & (uses >= 3 * authors))


def _worth_learning_from(state: FeatureState, posts: pl.DataFrame) -> NDArray[np.intp]:
    """Positions in a random order. A post that weighs little in the features seldom teaches."""
    order = fair_order(posts)
    influence = state.influence[state.posts_before(days_of(posts)[:1]) + order]
    return np.compress(draws(id_hashes(posts[order]), 5) * np.median(influence) < influence, order)


def _in_each_form(
    posts: pl.DataFrame, vectors: NDArray[np.float16], drafts: Drafts, chosen: NDArray[np.intp]
) -> tuple[pl.DataFrame, NDArray[np.float16]]:
    """A row and a vector for each query. A post that is in several has a `hash` for each."""
    count = math.ceil(_WITH_HOLES * drafted_share(posts.height) * len(chosen))
    turns, rows = np.divmod(np.arange(count), len(chosen))
    with_holes = posts[chosen[rows]].with_columns(turn=turns, is_draft=False, is_short=False)
    is_short = drafts.rows["inside"].list.len() == 0
    typed = posts[drafts.rows["post"]].with_columns(
        drafts.rows["text"],
        turn=_WITH_HOLES + is_short.cast(pl.Int64),
        is_draft=True,
        is_short=is_short,
    )
    asked = pl.concat([with_holes, typed])
    hashes = id_hashes(asked) + asked["turn"].to_numpy().astype(np.uint64)
    vectors = np.vstack([vectors[chosen[rows]], drafts.vectors.reshape(-1, vectors.shape[1])])
    return asked.with_columns(hash=hashes), vectors


def _varied(asked: pl.DataFrame) -> pl.DataFrame:
    """Each gets a cutoff, and some lose their author or their capitals."""

    def draw(salt: int) -> pl.Expr:
        return pl.lit(pl.Series(draws(asked["hash"].to_numpy(), salt)))

    is_signed = draw(2) >= pl.when("is_short").then(_ANONYMOUS_IF_SHORT).otherwise(_ANONYMOUS)
    is_lower_case = pl.col("is_draft") & (draw(3) < _LOWER_CASE)
    kinds = zip(accumulate(_CUTOFF_SHARES), _CUTOFFS, strict=True)
    return asked.with_columns(
        pl.when(is_signed).then(pl.col("author", "author_id")).name.keep(),
        text=pl.when(is_lower_case).then(pl.col("text").str.to_lowercase()).otherwise("text"),
        cutoff=pl.coalesce(pl.when(100 * draw(1) < below).then(cutoff) for below, cutoff in kinds),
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
