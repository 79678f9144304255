"""Quantised search against exact search, on a built workspace's real vectors.

All weeks but the last become one shard, as large as one busy week's, and the last is the queries.
"""

import argparse
import time

import numpy as np
import polars as pl

from tagdrift.evaluation.evaluator import evaluate
from tagdrift.predictors.interface import History
from tagdrift.predictors.methods import fit
from tagdrift.predictors.options import KnnOptions
from tagdrift.search.neighbours import Search
from tagdrift.search.options import SearchOptions
from tagdrift.search.shards import build_shards, tuned
from tagdrift.storage.history import load_posts, load_vectors
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace

PROBE_SHARES = (0.05, 0.1, 0.2, 0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace")
    survey = Survey(Workspace.open(parser.parse_args().workspace))
    *earlier, last = ((survey.workspace.week(w), survey.indexed(w)) for w in survey.started_weeks)
    posts = pl.concat(load_posts(*week) for week in earlier)
    vectors = np.vstack([load_vectors(*week) for week in earlier])
    queries, knn = np.array(load_vectors(*last)), KnnOptions()

    (exact,) = build_shards(vectors, SearchOptions(exact_up_to=len(vectors)), "cpu")
    (quantised,) = build_shards(vectors, SearchOptions(exact_up_to=0), "cpu")
    truth = Search([exact], [vectors], "cpu").nearest(queries, knn.neighbours).posts

    print(f"{len(vectors):,} posts, {len(queries):,} queries, K={knn.neighbours}\n")
    print("| Shard | True neighbours found | recall@5 | Queries a second |\n" + "|---" * 4 + "|")
    for share in (None, *PROBE_SHARES):
        shard = tuned(quantised, SearchOptions(probe_share=share)) if share else exact
        history = History(posts, Search([shard], [vectors], "cpu"))
        started = time.perf_counter()
        found = history.search.nearest(queries, knn.neighbours).posts
        rate = len(queries) / (time.perf_counter() - started)
        agreement = np.mean([np.isin(*pair) for pair in zip(truth, found, strict=True)])
        recall = evaluate(fit(knn, history), history, load_posts(*last), queries)["recall_at_5"]
        name = f"IVF, `probe_share` {share}" if share else "exact"
        print(f"| {name} | {agreement:.1%} | {100 * recall:.1f} | {rate:,.0f} |")


if __name__ == "__main__":
    main()
