"""Several batches at once, each searching and multiplying on one core."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import faiss
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # more would wait for the interpreter
_turn = threading.Lock()  # the limit below is the whole process's


def side_by_side(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map`, on as many threads as FAISS would have used."""
    threads = min(faiss.omp_get_max_threads(), len(items), _MOST_THREADS)
    if threads < 2:
        return list(map(work, items))
    # NumPy's own threads would otherwise spin on the cores that ours need.
    with (
        _turn,
        ThreadpoolController().select(threading_layer="pthreads").limit(limits=1),
        ThreadPoolExecutor(threads, "rank", faiss.omp_set_num_threads, (1,)) as pool,
    ):
        return list(pool.map(work, items))
