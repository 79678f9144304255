"""The adaptation table of docs/quality.md: every method at one budget, on two periods of text.

The folder holds earlier.txt.gz, later.txt.gz and documents.tsv.gz. A second run trains nothing.
"""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from benchmarks.arguments import some_of
from benchmarks.timing import stopwatch
from tagdrift.research.adaptation.plan import AdaptRequest
from tagdrift.research.adaptation.run import AdaptedModel, adapt
from tagdrift.storage.workspace import Workspace

# Each row's settings. A model or words are taken from the row that is named.
ROWS: dict[str, dict[str, Any]] = {
    "finetune": {"method": "finetune"},
    "time-masking": {"method": "time-masking"},
    "temporal-attention": {"method": "temporal-attention"},
    "attention-and-masking": {"method": "temporal-attention", "with_time_masking": True},
    "published-attention": {"method": "temporal-attention", "residual_attention": False},
    "dcwe": {"method": "dcwe"},
    "prompts": {"method": "prompts"},
    "prompts-reordered": {"method": "prompts", "perturbation": "reordered"},
    "prompts-deleted": {"method": "prompts", "perturbation": "deleted"},
    "prompts-learnt": {"method": "prompts", "templates": "learnt"},
    "prompts-after-finetune": {"method": "prompts", "model": "finetune"},
    "on-demand": {"method": "on-demand"},
    "random-sentences": {"method": "on-demand", "random_sentences": True, "words": "on-demand"},
}


def adapted(name: str, folder: Path, root: str, labels: list[str]) -> AdaptedModel:
    options, words = dict(ROWS[name]), []
    if "model" in options:
        options["model"] = str(adapted(options["model"], folder, root, labels).folder)
    if "words" in options:
        words = adapted(options.pop("words"), folder, root, labels).explanation()["words"]
    workspace = Workspace.at(root).overriding("adapt", labels=labels, **options)
    workspace.create()
    earlier, later = (str(folder / f"{period}.txt.gz") for period in ("earlier", "later"))
    return adapt(workspace, AdaptRequest(earlier, later, folder / "documents.tsv.gz", words))


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workspace", default="adapt-benchmark")
    parser.add_argument("--only", type=some_of(ROWS), default=list(ROWS))
    parser.add_argument("--labels", nargs=2, default=["2017", "2021"])


def run(folder: Path, workspace: str, only: list[str], labels: list[str]) -> None:
    for name in only:
        with stopwatch() as elapsed:
            manifest = adapted(name, folder, workspace, labels).manifest
        minutes = elapsed.cpu_seconds / 60
        print(f"{name}: {minutes:.1f} CPU minutes in this run, best at step {manifest.best_step}")
        for kind, (texts, before, after, change) in manifest.perplexity.items():
            interval = "{:+.1%} ({:+.1%} to {:+.1%})".format(*change)
            print(f"  {kind}, {texts} texts: {before:.2f} to {after:.2f}, {interval}")
        for figure, share in manifest.dating.items():
            print(f"  dating, {figure}: {share:.1%}", flush=True)
