"""An exported transformer on ONNX Runtime, which needs neither torch nor transformers."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import numpy as np
import psutil
from numpy.typing import NDArray
from tokenizers import Tokenizer

from tagdrift.encoders.options import Pin
from tagdrift.encoders.text_rules import TextRules

INPUT, OUTPUT = "input_ids", "vectors"
TOKENIZER, RULES = "tokenizer", "text_rules"  # JSON, in the model's metadata

_TOKENS_PER_BATCH = 1024  # while its activations stay in a core's cache
_MOST_THREADS = 4  # on one batch. A post is too little work for more
# Long enough to bridge two operators. By default a thread spins on, and keeps its core from others.
_SPIN_MICROSECONDS = 50


class OnnxEncoder:
    device: Literal["cpu", "cuda"] = "cpu"

    def __init__(self, pin: Pin, model: Path | bytes, workers: int | None = None) -> None:
        """Cores share each batch, for a quick answer. `workers` take one each, for throughput."""
        self.pin = pin
        cores = psutil.cpu_count(logical=False) or 1
        threads = 1 if workers else min(cores, _MOST_THREADS)
        self._workers = workers or cores // threads
        self._session = _session(model, threads)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self._tokenizer = Tokenizer.from_str(metadata[TOKENIZER])
        self._rules = TextRules(**json.loads(metadata[RULES]))
        self.dimension: int = self._embed(self.tokenize(["a"])).shape[1]

    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self._tokenizer.encode_batch_fast(self._rules.apply(texts))
        return [encoding.ids for encoding in encodings]

    def encode(
        self, texts: Sequence[str], on_batch: Callable[[int], object] = lambda _: None
    ) -> NDArray[np.float16]:
        rows = self.tokenize(texts)
        # A text with no token, which only a tokenizer that frames none can give, keeps its zeros.
        vectors = np.zeros((len(rows), self.dimension), dtype=np.float16)

        def fill(positions: list[int]) -> int:
            if rows[positions[0]]:
                vectors[positions] = self._embed([rows[position] for position in positions])
            return len(positions)

        batches = list(_of_equal_length(rows))
        with ThreadPoolExecutor(self._workers, "encode") as pool:
            is_shared = min(len(batches), self._workers) > 1
            for done in (pool.map if is_shared else map)(fill, batches):
                on_batch(done)
        return vectors

    def _embed(self, rows: list[list[int]]) -> NDArray[np.float32]:
        ids = np.array(rows, np.int64)
        vectors: NDArray[np.float32] = self._session.run([OUTPUT], {INPUT: ids})[0]
        return vectors


def _of_equal_length(rows: list[list[int]]) -> Iterator[list[int]]:
    """Positions, in batches that need no padding, so the graph needs no mask."""
    by_length = defaultdict(list)
    for position, row in enumerate(rows):
        by_length[len(row)].append(position)
    for length, positions in by_length.items():
        size = max(1, _TOKENS_PER_BATCH // max(1, length))
        yield from (positions[start : start + size] for start in range(0, len(positions), size))


def _session(model: Path | bytes, threads: int) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.spin_duration_us", str(_SPIN_MICROSECONDS))
    options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
    options.log_severity_level = 4  # whatever matters is raised
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
