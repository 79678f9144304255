"""A whole week after a full window, with its stages timed by the manifests that they left."""

from collections import defaultdict

from benchmarks import PAPERS_WEEK
from benchmarks.bench import Bench
from benchmarks.results import Figure, Result
from benchmarks.workspaces import EARLIER_WEEKS, add_last_week
from tagdrift.storage.manifest import Manifest

LABELS = {"ranker": "fit", "model": "retrain", "score": "evaluate", "trends": "evaluate"}


def measure(bench: Bench) -> Result:
    workspace, usage = add_last_week(bench)
    started = usage.samples[0][0]
    manifests = [item for store in workspace.stores() for item in store.read_all(Manifest).items()]
    stages: dict[str, list[Manifest]] = defaultdict(list)
    for name, manifest in sorted(manifests, key=lambda item: item[1].built_at):
        if manifest.built_at.timestamp() > started:
            kind = name.partition(".")[0]
            stages[LABELS.get(kind, kind)].append(manifest)

    figures = []
    for stage, made in stages.items():
        seconds = sum(manifest.seconds for manifest in made)
        span = made[0].built_at.timestamp() - made[0].seconds, made[-1].built_at.timestamp()
        figures.append(Figure(stage, "s", seconds, ours_megabytes=usage.peak(*span)))
    rest = usage.seconds - sum(figure.ours for figure in figures)
    figures += [Figure("Prefect, MLflow and imports", "s", rest), usage.figure("The whole week")]
    scores = (
        f"`{score.method}` {score.seconds:.0f} s"
        for score in stages["evaluate"]
        if "method" in score.model_extra
    )
    return Result(
        f"A generated week of {bench.scaled(PAPERS_WEEK):,} posts, after {EARLIER_WEEKS} like it",
        figures,
        f"The encoder is `{bench.encoder}`. Of evaluate: {', '.join(scores)}.",
    )
