"""The default encoder on real posts, beside sentence-transformers and the machine's limit."""

from benchmarks import encoding
from benchmarks.bench import Bench
from benchmarks.corpus import real_texts
from benchmarks.results import Result


def measure(bench: Bench) -> Result:
    return encoding.measure(real_texts(bench.real_posts), scale=bench.scale)
