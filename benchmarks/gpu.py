"""The GPU tests and the GPU benchmark, on a machine that needs no network.

`pack` makes a kit where there is one. `run` needs only the checkout, the kit, torch, transformers,
sentence-transformers and pytest, and does more where all of tagdrift's libraries are installed.
"""

import json
import lzma
import os
import shutil
import subprocess
import sys
from argparse import ArgumentParser
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from benchmarks import PAPERS_WEEK
from benchmarks.results import Figure, Result, section_table
from benchmarks.timing import stopwatch

CHECKOUT = Path(__file__).resolve().parents[1]
MODEL, TEXTS = "all-MiniLM-L6-v2", "texts.json.xz"
PIPELINE_LIBRARIES = ("polars", "faiss", "prefect")


def pack(data: Path, kit: Path) -> None:
    import polars as pl
    from safetensors.torch import load_file, save_file

    from benchmarks.bench import REAL_POSTS
    from benchmarks.corpus import real_texts
    from tagdrift.encoders.options import EncoderOptions
    from tagdrift.encoders.pinning import model_folder, pin_model

    published = model_folder(pin_model(EncoderOptions(), cleaning=0))
    others = shutil.ignore_patterns("*.safetensors", "*.bin", "onnx", "openvino")
    shutil.copytree(published, kit / MODEL, ignore=others, dirs_exist_ok=True)
    # In float16, as a GPU runs them, which halves the kit.
    weights = load_file(published / "model.safetensors").items()
    narrow = {
        name: tensor.half() if tensor.is_floating_point() else tensor for name, tensor in weights
    }
    save_file(narrow, kit / MODEL / "model.safetensors", {"format": "pt"})
    posts = pl.read_parquet(data / REAL_POSTS, columns=["text"])
    posts.filter(pl.col("text").str.contains("#")).write_parquet(kit / REAL_POSTS)
    (kit / TEXTS).write_bytes(lzma.compress(json.dumps(real_texts(data / REAL_POSTS)).encode()))


def run_kit(kit: Path, scratch: Path, rehearsal: float | None) -> None:
    kit, scratch = kit.resolve(), scratch.resolve()
    sys.path.insert(0, str(CHECKOUT / "src"))
    os.environ |= {
        "HF_HUB_OFFLINE": "1",
        "PYTHONPATH": f"{CHECKOUT / 'src'}{os.pathsep}{os.environ.get('PYTHONPATH', '')}",
    }
    import torch

    from benchmarks import encoding

    if not (torch.cuda.is_available() or rehearsal):
        sys.exit("Torch finds no GPU. To try this command on a CPU, add --rehearse 0.01.")
    scale, model = rehearsal or 1, str(kit / MODEL)
    has_pipeline = all(map(find_spec, PIPELINE_LIBRARIES))
    tests = "tests" if has_pipeline else "tests/encoders/test_encoder.py"
    passed = _python("pytest", "-m", "gpu", "-rs", "-o", "addopts=--import-mode=importlib", tests)

    texts = json.loads(lzma.decompress((kit / TEXTS).read_bytes()))
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "a CPU"
    results = [_encode_a_week(texts, model, scale, device), encoding.measure(texts, model, scale)]
    scratch.mkdir(parents=True, exist_ok=True)
    (scratch / "gpu.md").write_text(tables := "\n".join(map(section_table, results)), "utf-8")
    print(tables, flush=True)
    if has_pipeline:
        if torch.cuda.is_available():  # with `auto`, FAISS takes the GPU only within a flow
            os.environ["TAGDRIFT_DEVICE"] = "cuda"
        options = "--only", "week", "--encoder", model, "--scale", scale
        passed &= _python("benchmarks", "scale", kit, scratch, *options)
    else:
        print(f"FAISS's tests and the whole week need {', '.join(PIPELINE_LIBRARIES)}: not run.")
    sys.exit(0 if passed else "A test or a benchmark failed: see above.")


def _encode_a_week(texts: list[str], model: str, scale: float, device: str) -> Result:
    """The texts come round several times. The encoder remembers none of them."""
    from tagdrift.encoders.options import EncoderOptions
    from tagdrift.encoders.pinning import pin_model
    from tagdrift.encoders.transformer import TransformerEncoder

    week = list(islice(cycle(texts), round(scale * PAPERS_WEEK)))
    with stopwatch() as elapsed:
        TransformerEncoder(pin_model(EncoderOptions(model), cleaning=0)).encode(week)
    figure = Figure("Loading the model and encoding", "s", elapsed.seconds)
    return Result(f"{len(week):,} real texts with {MODEL}, on {device}", [figure])


def _python(module: str, *arguments: object) -> bool:
    line = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(line, cwd=CHECKOUT, check=False).returncode == 0


def add_arguments(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(dest="command", required=True)
    packing, running = commands.add_parser("pack"), commands.add_parser("run")
    packing.add_argument("data", type=Path, help="the folder that holds the real posts")
    packing.add_argument("kit", type=Path, help="a folder to fill, with under 60 MB")
    running.add_argument("kit", type=Path)
    running.add_argument("scratch", type=Path, help="for workspaces and results")
    running.add_argument(
        "--rehearse", dest="rehearsal", type=float, metavar="SCALE", help="smaller, GPU or none"
    )


def run(command: str, **arguments: Any) -> None:
    (pack if command == "pack" else run_kit)(**arguments)
