"""The table of docs/adapt.md: every method at one budget, on two periods of text.

    python -m benchmarks.adapt FOLDER [--workspace DIR] [--only finetune,prompts]

FOLDER holds earlier.txt.gz, later.txt.gz and documents.tsv.gz. A second run trains nothing.
"""

import argparse
import time
from pathlib import Path

from tagdrift.research.adaptation.plan import AdaptRequest
from tagdrift.research.adaptation.run import AdaptedModel, adapt
from tagdrift.storage.workspace import Workspace

# Each row's settings. A model or words are taken from the row that is named.
ROWS = {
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


def adapted(name: str, asked: argparse.Namespace) -> AdaptedModel:
    options, words = dict(ROWS[name]), []
    if "model" in options:
        options["model"] = str(adapted(options["model"], asked).folder)
    if "words" in options:
        words = adapted(options.pop("words"), asked).explanation()["words"]
    workspace = Workspace.at(asked.workspace).overriding("adapt", labels=asked.labels, **options)
    workspace.create()
    files = (str(asked.folder / f"{period}.txt.gz") for period in ("earlier", "later"))
    return adapt(workspace, AdaptRequest(*files, asked.folder / "documents.tsv.gz", words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workspace", default="adapt-benchmark")
    parser.add_argument("--only", default=",".join(ROWS))
    parser.add_argument("--labels", nargs=2, default=["2017", "2021"])
    asked = parser.parse_args()
    for name in asked.only.split(","):
        started = time.process_time()
        manifest = adapted(name, asked).manifest
        minutes = (time.process_time() - started) / 60
        print(f"{name}: {minutes:.1f} CPU minutes in this run, best at step {manifest.best_step}")
        for kind, (texts, before, after, change) in manifest.perplexity.items():
            interval = "{:+.1%} ({:+.1%} to {:+.1%})".format(*change)
            print(f"  {kind}, {texts} texts: {before:.2f} to {after:.2f}, {interval}")
        for figure, share in manifest.dating.items():
            print(f"  dating, {figure}: {share:.1%}", flush=True)


if __name__ == "__main__":
    main()
