from functools import partial
from itertools import permutations
from typing import get_args

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist, cosine, jensenshannon
from scipy.stats import ortho_group, spearmanr
from support.change_texts import SWAPPED, TARGETS, invent_texts, period

from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import pin_model
from tagdrift.research.change.contextual import encode_usages
from tagdrift.research.change.gold import agreement
from tagdrift.research.change.methods import SCORERS
from tagdrift.research.change.sample import TextSample
from tagdrift.research.change.scorers import measures, word2vec
from tagdrift.trends.distances import of_means
from tagdrift.trends.options import ChangeOptions, VectorMethod
from tagdrift.trends.ranking import rank

CONTEXTUAL = get_args(VectorMethod)
RANDOM = np.random.default_rng(0)
EARLIER = (1 + RANDOM.normal(size=(30, 6))).astype(np.float32)
LATER = (RANDOM.normal(size=(30, 6)) * [1, 2, 3, 1, 1, 1] + [3, 0, 1, 1, 1, 1]).astype(np.float32)


def measured(measure, earlier=EARLIER, later=LATER):
    """With the periods interleaved, as a shuffle has them."""
    vectors = np.stack([earlier, later], axis=1).reshape(2 * len(earlier), -1)
    return measure(vectors)((np.arange(len(vectors)) % 2 == 1)[None])[0]


def test_distances_equal_their_definitions():
    assert measured(of_means) == pytest.approx(cosine(EARLIER.mean(0), LATER.mean(0)), 1e-4)
    pairwise = cdist(EARLIER, LATER, "cosine").mean()
    assert measured(measures.average_pairwise) == pytest.approx(pairwise, 1e-4)
    # Trading 40% of two tight clouds leaves a fifth of the gap between their means.
    assert measured(
        measures.swap, np.float32([[0, 0]] * 10), np.float32([[3, 4]] * 10)
    ) == pytest.approx(4, 1e-4)


def test_transport_is_the_cheapest_of_all_pairings():
    costs = cdist(EARLIER[:6], LATER[:6], "cosine") ** 2
    cheapest = min(costs[range(6), order].mean() for order in permutations(range(6)))
    assert measured(measures.transport, EARLIER[:6], LATER[:6]) == pytest.approx(cheapest, 1e-4)


def test_transport_in_batches_finds_the_share_that_moved():
    """Each sense's usages lie together, which would unbalance batches that were cut in order."""
    senses = np.eye(2, dtype=np.float32)
    earlier, later = senses.repeat([450, 51], axis=0), senses[::-1].repeat([251, 250], axis=0)
    assert measured(measures.transport, earlier, later) == pytest.approx(200 / 501)


def test_gaussians_equal_their_definitions(monkeypatch):
    draws = (
        RANDOM.multivariate_normal(x.mean(0), np.cov(x.T, bias=True), 20_000)
        for x in (EARLIER, LATER)
    )
    assert measured(measures.gaussian_draws) == pytest.approx(
        np.abs(np.subtract(*draws)).max(1).mean(), 0.04
    )

    def divergence(p, q):
        ratio = p.var(0) / q.var(0)
        return np.sum(ratio - np.log(ratio) + (p.mean(0) - q.mean(0)) ** 2 / q.var(0) - 1) / 2

    monkeypatch.setattr(measures, "_VARIANCE_FLOOR", 0)
    both = (divergence(EARLIER, LATER) + divergence(LATER, EARLIER)) / 2
    assert measured(measures.jeffreys) == pytest.approx(both, 1e-3)


def test_senses_are_found_and_counted():
    def of(counts):
        return np.repeat(np.eye(3, 6, dtype=np.float32), counts, axis=0) + 0.01 * EARLIER

    expected = jensenshannon([20, 10, 0], [5, 10, 15])
    assert measured(measures.jensen_shannon, of([20, 10, 0]), of([5, 10, 15])) == pytest.approx(
        expected, 1e-4
    )
    assert measured(measures.jensen_shannon, EARLIER * 0 + 1, EARLIER * 0 + 1) == 0


def test_alignments_undo_the_maps_that_they_assume():
    rotation, stretch = ortho_group.rvs(6, random_state=0), RANDOM.normal(size=(6, 6))
    np.testing.assert_allclose(
        word2vec.procrustes(EARLIER, EARLIER @ rotation), rotation, atol=1e-4
    )
    np.testing.assert_allclose(word2vec.cca(EARLIER, EARLIER @ stretch), stretch, atol=1e-3)


@pytest.fixture(scope="module")
def planted(reader):
    periods = period(invent_texts(0, 1600)), period(invent_texts(1, 1600, SWAPPED))
    encode = partial(encode_usages, pin_model(EncoderOptions(str(reader)), 0), 8, "cpu")
    return TextSample.of_words(periods, TARGETS, ChangeOptions(usages=30), encode)


@pytest.mark.parametrize("method", [*CONTEXTUAL, "procrustes", "cca", "bernoulli"])
def test_two_swapped_words_come_first(planted, method):
    leaders = rank(planted, SCORERS[method]).head(2)
    assert set(leaders["word"]) == set(SWAPPED)
    if method != "cca":  # whose map is too loose for so small a vocabulary
        assert leaders["p_value"].max() < 0.05


def unchanged(words, earlier, later):
    """Each word has two senses, in the same shares in both periods."""
    rows = [
        (f"w{word}", side, f"{word} {side} {number}", None)
        for word in range(words)
        for side, count in enumerate((earlier, later))
        for number in range(count)
    ]
    usages = pl.DataFrame(rows, ["word", "period", "text", "author"], orient="row")

    def encode(drawn, _reading):
        random = np.random.default_rng(1)
        return random.normal(1, 1, (drawn.height, 16)) + 2 * random.integers(
            2, size=(drawn.height, 1)
        )

    return TextSample.of_usages(
        [], usages["word"].unique().to_list(), usages, ChangeOptions(), encode
    )


def test_by_default_a_word_of_many_senses_does_not_outrank_one_that_changed():
    usages_by_sense = {
        "broad": ([15, 15, 15, 15], [15, 15, 15, 15]),
        "narrow": ([60, 0, 0, 0], [60, 0, 0, 0]),
        "widened": ([60, 0, 0, 0], [42, 18, 0, 0]),
        "replaced": ([60, 0, 0, 0], [0, 60, 0, 0]),
    }
    rows = [
        (word, side, f"{word} {side} {number}", None, sense)
        for word, periods in usages_by_sense.items()
        for side, counts in enumerate(periods)
        for number, sense in enumerate(np.repeat(range(4), counts).tolist())
    ]
    usages = pl.DataFrame(rows, ["word", "period", "text", "author", "sense"], orient="row")

    def encode(drawn, _reading):
        return np.random.default_rng(0).normal(np.eye(4, 16)[drawn["sense"]], 0.1)

    def order(options):
        sample = TextSample.of_usages([], list(usages_by_sense), usages, options, encode)
        return rank(sample, SCORERS[options.method])["word"].to_list()

    assert order(ChangeOptions())[:2] == ["replaced", "widened"]
    assert order(ChangeOptions(method="apd", less_chance=False))[:2] == ["replaced", "broad"]


@pytest.mark.parametrize("method", CONTEXTUAL)
def test_polysemy_alone_is_not_significant(method):
    ranking = rank(unchanged(120, 16, 16), SCORERS[method])
    assert (ranking["raw_p_value"] < 0.05).mean() <= 0.1
    assert 0.4 < ranking["raw_p_value"].mean() < 0.75
    assert (ranking["p_value"] < 0.05).sum() <= 1


@pytest.mark.parametrize("method", CONTEXTUAL)
def test_a_small_period_does_not_raise_the_scores(method):
    small, equal = (rank(unchanged(40, n, 60), SCORERS[method])["score"] for n in (6, 60))
    assert small.mean() < equal.mean() + 3 * small.std() / np.sqrt(40)


def test_agreement_with_gold():
    scores, graded = [0.9, 0.1, 0.8, 0.3, 0.2, None], [0.7, 0.0, 0.7, 0.9, 0.1, 0.5]
    ranking = pl.DataFrame({"word": list("abcdef"), "score": scores})
    labels = [True, False, True, True, False, True]
    gold = pl.DataFrame({"word": ["A_nn", *"bcdef"], "graded": graded, "binary": labels})
    found = agreement(ranking, gold)
    assert (found.words, found.unscored, found.accuracy, found.majority) == (5, 1, 0.8, 0.6)
    assert found.rho.value == pytest.approx(spearmanr(scores[:5], graded[:5])[0])
    assert found.rho.low < found.rho.value < found.rho.high
