"""Batches of texts of like length, and threads that keep a device busy with them."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from itertools import chain
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from tagdrift.errors import ModelError

# A CPU is fastest while a batch's activations stay in its cache; a GPU wants all it can get.
TOKENS_PER_BATCH = {"cpu": 1024, "cuda": 65_536}

Item = TypeVar("Item")

Result = TypeVar("Result")

_GPU_STREAMS = 2  # the GPU works on one while the other is filled or emptied

_starting = threading.Lock()


def batches_by_length(lengths: Sequence[int], budget: int) -> Iterator[NDArray[np.intp]]:
    """Positions, longest first to save padding, in batches of at most `budget` padded tokens."""
    order = np.argsort(np.negative(lengths), kind="stable")
    start = 0
    while start < len(order):
        size = max(1, budget // max(1, lengths[order[start]]))
        yield order[start : start + size]
        start += size


def padded(rows: Sequence[Sequence[int]], pad_id: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids padded on the right, and the mask of those that are real."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(max(1, lengths.max())) < lengths[:, None]
    ids = np.full(mask.shape, pad_id, dtype=np.int64)
    ids[mask] = np.fromiter(chain.from_iterable(rows), dtype=np.int64)
    return torch.from_numpy(ids), torch.from_numpy(mask)


class DevicePool(NamedTuple):
    pool: Executor
    size: int


def workers(device: Literal["cpu", "cuda"]) -> DevicePool:
    """The process's own, so that callers side by side share the device and do not fight for it."""
    with _starting:
        return _started(device, os.getpid())


def work_through(
    batches: Iterable[Sequence[Item]],
    work: Callable[[Sequence[Item]], None],
    device: Literal["cpu", "cuda"],
    model: str,
    on_halving: Callable[[Sequence[Item]], None] = lambda _: None,
) -> Iterator[int]:
    """Yields each batch's size once it is done. One that does not fit in memory is halved."""

    def within_memory(batch: Sequence[Item]) -> int:
        try:
            work(batch)
            return len(batch)
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise ModelError(
                    f"There is too little free memory to run {model} on one text.",
                    'Free some, set device = "cpu", or choose a smaller encoder.',
                ) from None
        # Only here has the error let go of the batch's tensors.
        half = len(batch) // 2
        on_halving(batch[:half])
        return within_memory(batch[:half]) + within_memory(batch[half:])

    pool, size = workers(device)
    return map_ahead(pool, within_memory, batches, ahead=2 * size)


def map_ahead(
    pool: Executor, work: Callable[[Item], Result], items: Iterable[Item], ahead: int
) -> Iterator[Result]:
    """`pool.map`, but no more than `ahead` items are taken before their results are asked for."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@cache
def _started(device: Literal["cpu", "cuda"], _process: int) -> DevicePool:
    """By process, as a fork takes no threads along."""
    return _on_streams() if device == "cuda" else _on_cores()


def _on_cores() -> DevicePool:
    """Torch's own threads meet after every operation, so one that loses its core stalls all."""
    cores = torch.get_num_threads()
    pool, all_started = ThreadPoolExecutor(cores, "encode"), threading.Barrier(cores)

    def work_alone(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would undo the next line
        torch.set_num_threads(1)
        all_started.wait()

    list(pool.map(work_alone, range(cores)))
    torch.set_num_threads(cores)  # for threads that start later, such as one that trains
    return DevicePool(pool, cores)


def _on_streams() -> DevicePool:
    def take_a_stream() -> None:
        torch.cuda.set_stream(torch.cuda.Stream())  # type: ignore[no-untyped-call]

    torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles anew for each length of text
    return DevicePool(ThreadPoolExecutor(_GPU_STREAMS, "encode", take_a_stream), _GPU_STREAMS)
