"""Mean recall@5 of each ranker, number of neighbours and window, on a built workspace.

The defaults under [knn] come from this table on congress-2020.
"""

import argparse
from itertools import product
from statistics import mean

from tagdrift.evaluation.evaluator import evaluate
from tagdrift.predictors.methods import fit
from tagdrift.predictors.options import KnnOptions
from tagdrift.storage.history import load_history, load_posts, load_vectors
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace

WINDOWS = (1, 2, 3, 4, 6, 12)
NEIGHBOURS = (10, 15, 20, 30, 50, 100)
RANKERS = ("frequency", "distance")  # exact-distance differs only on quantised shards


def recalls(survey: Survey, window: int) -> dict[tuple[str, int], float]:
    """On every fourth week, as in the paper."""
    workspace = survey.workspace
    scores: dict[tuple[str, int], list[float]] = {key: [] for key in product(RANKERS, NEIGHBOURS)}
    for week in survey.started_weeks[3::4]:
        earlier = {each: survey.indexed(each) for each in survey.window(week, window)}
        history = load_history(workspace, earlier, survey.encoder)
        test = workspace.week(week), survey.indexed(week)
        for (ranker, neighbours), found in scores.items():
            predictor = fit(KnnOptions(ranker=ranker, neighbours=neighbours), history)
            metrics = evaluate(predictor, history, load_posts(*test), load_vectors(*test))
            found.append(metrics["recall_at_5"])
    return {key: 100 * mean(found) for key, found in scores.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace")
    survey = Survey(Workspace.open(parser.parse_args().workspace))
    print("| Ranker | Weeks |", *(f"K={k} |" for k in NEIGHBOURS))
    print("|---" * (2 + len(NEIGHBOURS)) + "|")
    for window in WINDOWS:
        table = recalls(survey, window)
        for ranker in RANKERS:
            print(f"| {ranker} | {window} |", *(f"{table[ranker, k]:.1f} |" for k in NEIGHBOURS))


if __name__ == "__main__":
    main()
