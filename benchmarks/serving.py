"""Times `tagdrift serve` and `tagdrift.open`, beside the plain server that a user would assemble.

The workspace is copied. Both servers hold the same model and weeks, and take turns in each round,
so that a busy moment costs both. The clients run on the same machine.
"""

import asyncio
import random
import socket
import statistics
import sys
import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from subprocess import Popen

import aiohttp

import tagdrift
from benchmarks.arguments import add_built_workspace
from benchmarks.peers import plain_server
from benchmarks.processes import command_line, python
from benchmarks.results import print_table
from benchmarks.timing import seconds_of, stopwatch
from benchmarks.workspaces import temporary_copy
from tagdrift.encoders.options import is_static
from tagdrift.pipeline.intake.preview import kept_posts
from tagdrift.pipeline.served_window import served_window
from tagdrift.storage.workspace import Workspace

CLIENTS = 16
ALONE, TOGETHER, IN_BULK = 100, 320, 2_000  # texts in a round
SWAPS = 5


@contextmanager
def server(command: list[str]) -> Iterator[str]:
    """Runs `command` with a free port, and gives the address once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    with Popen([*command, str(address[1])]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(address) == 0:
                        break
                time.sleep(0.2)
            else:
                sys.exit("A server ended before it listened: see above.")
            yield f"http://127.0.0.1:{address[1]}"
        finally:
            process.terminate()


async def ask(
    url: str, texts: Iterator[str], clients: int, headers: dict[str, str] | None = None
) -> tuple[list[float], int]:
    """Posts each text alone. Returns the seconds that each took, and how many failed."""
    seconds, failed = [], 0

    async def client(session: aiohttp.ClientSession) -> None:
        nonlocal failed
        for text in texts:
            started = time.perf_counter()
            try:
                async with session.post("/suggest", json={"texts": [text]}) as response:
                    await response.read()
            except aiohttp.ClientError:
                failed += 1
            seconds.append(time.perf_counter() - started)

    async with aiohttp.ClientSession(url, headers=headers, raise_for_status=True) as session:
        await asyncio.gather(*(client(session) for _ in range(clients)))
    return seconds, failed


async def over_http(url: str, texts: list[str]) -> dict[str, float]:
    alone, failed = await ask(url, iter(texts[:ALONE]), clients=1)
    with stopwatch() as elapsed:
        _, failed_together = await ask(url, iter(texts[-TOGETHER:]), CLIENTS)
    assert failed == failed_together == 0
    return {
        "HTTP, one post: median ms": 1e3 * statistics.median(alone),
        "HTTP, one post: 95th percentile ms": 1e3 * statistics.quantiles(alone, n=20)[-1],
        f"HTTP, {CLIENTS} clients: posts a second": TOGETHER / elapsed.seconds,
    }


def in_python(suggest, texts: list[str]) -> dict[str, float]:
    alone = [seconds_of(suggest, [text]) for text in texts[:ALONE]]
    return {
        "Python, one text: median ms": 1e3 * statistics.median(alone),
        f"Python, {len(texts):,} texts: posts a second": len(texts) / seconds_of(suggest, texts),
    }


async def while_swapping(url: str, root: Path, texts: list[str]) -> str:
    """Takes the newest week out and puts it back, each time until /health shows the change."""
    newest = max(served_window(Workspace.open(root)).weeks)
    places = [root / "weeks" / newest, root / "held back"]
    swapped = asyncio.Event()

    def until_swapped() -> Iterator[str]:
        for text in cycle(texts):
            if swapped.is_set():
                return
            yield text

    asking = asyncio.create_task(ask(url, until_swapped(), CLIENTS))
    async with aiohttp.ClientSession(url) as session, asyncio.timeout(120):
        for is_in in [False, True] * SWAPS:
            places[0].rename(places[1])
            places.reverse()
            while is_in != (newest in (await (await session.get("/health")).json())["weeks"]):
                await asyncio.sleep(0.1)
    swapped.set()
    seconds, failed = await asking
    return (
        f"While a week was swapped out and in {SWAPS} times, {failed} of {len(seconds):,} requests "
        f"from {CLIENTS} clients failed. The median took {1e3 * statistics.median(seconds):.0f} ms "
        f"and the slowest {1e3 * max(seconds):.0f} ms."
    )


def compare(root: Path, posts: Path, rounds: int) -> None:
    parts = kept_posts([str(posts)], Workspace.open(root))
    texts = [text for part in parts for text in part["text"]]
    chance = random.Random(0)
    samples = [chance.choices(texts, k=IN_BULK) for _ in range(rounds)]
    figures = defaultdict(lambda: ([], []))

    def take_turns(measure, *contenders) -> None:
        for contender in contenders:
            measure(contender, texts[:ALONE])  # to warm up
        for sample in samples:
            for side, contender in enumerate(contenders):
                for name, figure in measure(contender, sample).items():
                    figures[name][side].append(figure)

    with (
        server(command_line(root, "serve", "--port")) as ours,
        server(python("-m", plain_server.__name__, root)) as plain,
    ):
        take_turns(lambda url, some: asyncio.run(over_http(url, some)), ours, plain)
        swapped = asyncio.run(while_swapping(ours, root, samples[0]))
    take_turns(in_python, tagdrift.open(root).suggest, plain_server.plain_suggester(root))

    rows = []
    for name, sides in figures.items():
        ours, plain = map(statistics.median, sides)
        ratio = plain / ours if name.endswith("ms") else ours / plain
        rows.append([name, f"{ours:,.1f}", f"{plain:,.1f}", f"{ratio:.1f}"])
    print_table([f"Median of {rounds} rounds", "tagdrift", "plain", "times as fast"], rows)
    print(f"\n{swapped}")


def add_arguments(parser: ArgumentParser) -> None:
    add_built_workspace(parser)
    parser.add_argument("posts", type=Path, help="any file of posts, whose texts are the requests")
    parser.add_argument("--rounds", type=int, default=5)


def run(workspace: Workspace, posts: Path, rounds: int) -> None:
    if is_static(workspace.settings.encoder.model):
        sys.exit("The plain server cannot load a static encoder. Name a transformer's workspace.")
    with temporary_copy(workspace) as copy:
        compare(copy.root, posts, rounds)
