"""What quantised search costs in recall, on real posts: the earlier weeks as one busy week."""

import numpy as np

from benchmarks.bench import Bench
from benchmarks.results import Figure, Result
from benchmarks.workspaces import real_history, stored_vectors
from tagdrift.evaluation.evaluator import evaluate
from tagdrift.methods.interface import History
from tagdrift.methods.ranking import fit
from tagdrift.methods.registry import METHODS
from tagdrift.search.building import build_shards
from tagdrift.search.neighbours import SharedSearch
from tagdrift.search.options import SearchOptions
from tagdrift.search.shards import is_exact

QUERY_SHARE = 1 / 8  # the latest posts


def measure(bench: Bench) -> Result:
    real, ranker = real_history(bench), METHODS["knn_paper"].options
    stored = round(real.posts.height * (1 - QUERY_SHARE))
    vectors, queries = np.split(stored_vectors(real), [stored])
    shards, recalls, neighbours = [], [], []
    for exact_up_to in (0, stored):
        shards += build_shards(vectors, SearchOptions(exact_up_to=exact_up_to), "cpu")
        history = History(real.posts[:stored], SharedSearch(shards[-1:], [vectors], "cpu"))
        scores = evaluate(fit(ranker, history), history, real.posts[stored:], queries)
        recalls.append(100 * scores["recall_at_5"])
        neighbours.append(history.search.nearest(queries, ranker.neighbours).posts)
    if is_exact(quantised := shards[0]):
        raise RuntimeError("These posts were not quantised, so there is nothing to compare.")
    found = np.mean([np.isin(true, ours) for ours, true in zip(*neighbours, strict=True)])
    return Result(
        f"Quantised against exact search, in {stored:,} real posts",
        [Figure("recall@5", "%", *recalls), Figure("True neighbours found", "%", 100 * found)],
        f"{len(queries):,} queries probe {quantised.nprobe} of {quantised.nlist} lists.",
    )
