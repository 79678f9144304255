"""Search and rank, beside the paper's plain design at the same recall@5."""

import math

import faiss
import numpy as np
import polars as pl

from benchmarks.bench import Bench
from benchmarks.corpus import week_name
from benchmarks.peers.plain_index import PlainIndex
from benchmarks.results import Figure, Result
from benchmarks.timing import stopwatch
from benchmarks.workspaces import EARLIER_WEEKS, full_window, stored_vectors
from tagdrift.evaluation.evaluator import evaluate
from tagdrift.methods.interface import History
from tagdrift.methods.options import KnnOptions
from tagdrift.methods.ranking import fit
from tagdrift.pipeline.history import history_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.posts.sampling import sample_by_id
from tagdrift.search.building import build_shards
from tagdrift.search.neighbours import Search
from tagdrift.search.options import SearchOptions

STORED_POSTS = 475_000  # of each week. The paper holds the rest out
QUERIES = 2_000
PEER_QUERIES = 128  # each reads gigabytes
PAIRS = 100
PAPERS_RANKER = KnnOptions(ranker="frequency", neighbours=PAIRS, counting="pairs")
ALLOWANCE = 0.001  # of recall@5, in the peer's favour
TRUE_NEIGHBOURS = 500  # enough that a few lists hold `PAIRS` rows of them


def measure(bench: Bench) -> Result:
    workspace, stored = full_window(bench), bench.scaled(STORED_POSTS)
    weeks = [
        history_of(WorkspaceState(workspace), week_name(number)) for number in range(EARLIER_WEEKS)
    ]
    *_, last_vectors = all_vectors = [stored_vectors(week) for week in weeks]
    held_out = stored + sample_by_id(weeks[-1].posts[stored:], QUERIES)
    truth, queries = weeks[-1].posts[held_out], last_vectors[held_out]
    posts = pl.concat(week.posts[:stored] for week in weeks)
    vectors = [matrix[:stored] for matrix in all_vectors]

    options = SearchOptions(exact_up_to=bench.scaled(SearchOptions().exact_up_to))
    shards = [shard for matrix in vectors for shard in build_shards(matrix, options, "cpu")]
    history = History(posts, Search(shards, vectors, "cpu"))
    predictor = fit(PAPERS_RANKER, history)
    with stopwatch() as elapsed:
        recall = evaluate(predictor, history, truth, queries)["recall_at_5"]
    rate = len(queries) / elapsed.seconds
    megabytes = sum(faiss.serialize_index(shard).nbytes for shard in shards) / 1e6

    rows = posts["hashtags"].list.len().sum()
    plain = PlainIndex(np.vstack(vectors), posts["hashtags"], lists=2 * math.isqrt(rows))
    nearest = history.search.brute_force(queries, TRUE_NEIGHBOURS).posts
    probes, expected = _tuned(plain, queries, nearest, truth, recall - ALLOWANCE)
    with stopwatch() as elapsed:
        answers = plain.suggest(queries[:PEER_QUERIES], PAIRS, probes)
    peer_rate = len(answers) / elapsed.seconds
    if np.mean([set(one) == set(other) for one, other in zip(answers, expected)]) < 0.8:  # noqa: B905
        raise RuntimeError("The plain index does not answer as it was worked out to.")

    figures = [
        Figure("Search and rank, beside the plain design", "queries/s", rate, peer_rate),
        Figure("Index memory, beside the plain design", "MB", megabytes, plain.megabytes),
        Figure("recall@5", "%", 100 * recall, 100 * _recall(expected, truth)),
    ]
    stored_megabytes = sum(matrix.nbytes for matrix in vectors) / 1e6
    note = (
        f"The plain index has {rows:,} rows, probes {probes:,} of {plain.index.nlist:,} lists, "
        f"and is timed on {len(answers)} of the {len(queries):,} queries. Ours also reads its "
        f"short lists from {stored_megabytes:,.0f} MB of stored vectors."
    )
    return Result(f"Search in {len(weeks)} generated weeks of {stored:,} posts", figures, note)


def _tuned(
    plain: PlainIndex, queries: np.ndarray, nearest: np.ndarray, truth: pl.DataFrame, wanted: float
) -> tuple[int, list[list[str]]]:
    """The fewest probes that reach `wanted`, and the answers there.

    A trial would take the index minutes. But it returns just the nearest rows of the lists that it
    probes, so its answers follow from the true neighbours and their lists.
    """
    needed = plain.probes_to_reach(queries, nearest)
    first_rows = np.searchsorted(plain.post_of_row, np.arange(len(plain.list_of_post) + 1))

    def answer(posts: np.ndarray) -> list[str]:
        counts = first_rows[posts + 1] - first_rows[posts]
        rows = np.repeat(first_rows[posts] + counts - counts.cumsum(), counts)
        return plain.most_frequent((rows + np.arange(len(rows)))[:PAIRS])

    for probes in np.unique(np.ceil(plain.index.nlist * np.geomspace(0.005, 1, 30))):
        answers = [answer(row[seen]) for row, seen in zip(nearest, needed <= probes, strict=True)]
        if _recall(answers, truth) >= wanted:
            break
    return int(probes), answers


def _recall(answers: list[list[str]], truth: pl.DataFrame) -> float:
    pairs = zip(answers, truth["hashtags"].to_list(), strict=True)
    return float(np.mean([len({*found} & {*true}) / len(true) for found, true in pairs]))
