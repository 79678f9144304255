"""Times `tagdrift serve` and `tagdrift.open`, beside the plain server that a user would assemble.

    python benchmarks/serving.py WORKSPACE POSTS [--rounds 5]

WORKSPACE is a built one, which is copied. POSTS is any file that tagdrift reads; the texts of its
posts are the requests. Both servers hold the same model and weeks, and take turns in each round,
so that a busy moment costs both. The clients run on the same machine.
"""

import argparse
import asyncio
import random
import shutil
import socket
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from subprocess import Popen

import aiohttp

import tagdrift
from tagdrift.pipeline.intake.preview import kept_posts
from tagdrift.pipeline.served_window import served_window
from tagdrift.storage.tables import load_posts, load_vectors
from tagdrift.storage.workspace import Workspace

CLIENTS = 16
ALONE, TOGETHER, IN_BULK = 100, 320, 2_000  # texts in a round
SWAPS = 5


def plain_suggester(root: Path):
    """sentence-transformers, a FAISS flat index and a Counter. It cleans no text."""
    import faiss
    from sentence_transformers import SentenceTransformer

    workspace = Workspace.open(root)
    window = served_window(workspace)
    model = SentenceTransformer(window.pin.model, revision=window.pin.revision)
    model.max_seq_length = window.pin.max_tokens
    index, hashtags = faiss.IndexFlatIP(model.encode(["a"]).shape[1]), []
    for week, indexed in window.weeks.items():
        index.add(load_vectors(workspace.week(week), indexed).astype("float32"))
        hashtags += load_posts(workspace.week(week), indexed)["hashtags"].to_list()

    def suggest(texts: list[str], top: int = 5) -> list[list[tuple[str, int]]]:
        _, found = index.search(model.encode(texts, normalize_embeddings=True), 20)
        return [
            Counter(t for post in row for t in hashtags[post]).most_common(top) for row in found
        ]

    return suggest


def serve_plainly(root: Path, port: int) -> None:
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel

    class Question(BaseModel):
        texts: list[str]
        top: int = 5

    app, suggest = FastAPI(), plain_suggester(root)

    @app.post("/suggest")
    def answer(question: Question):
        return {
            "results": [
                {"suggestions": [{"hashtag": tag, "score": votes / 20} for tag, votes in found]}
                for found in suggest(question.texts, question.top)
            ]
        }

    uvicorn.run(app, port=port, log_level="error")


@contextmanager
def server(*command: object) -> Iterator[str]:
    """Runs Python with `command` and a free port, and gives the address once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    with Popen([sys.executable, *map(str, command), str(address[1])]) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(address) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{address[1]}"
        finally:
            process.terminate()


async def ask(url: str, texts: Iterator[str], clients: int) -> tuple[list[float], int]:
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

    async with aiohttp.ClientSession(url, raise_for_status=True) as session:
        await asyncio.gather(*(client(session) for _ in range(clients)))
    return seconds, failed


async def over_http(url: str, texts: list[str]) -> dict[str, float]:
    alone, failed = await ask(url, iter(texts[:ALONE]), clients=1)
    started = time.perf_counter()
    _, failed_together = await ask(url, iter(texts[-TOGETHER:]), CLIENTS)
    rate = TOGETHER / (time.perf_counter() - started)
    assert failed == failed_together == 0
    return {
        "HTTP, one post: median ms": 1e3 * statistics.median(alone),
        "HTTP, one post: 95th percentile ms": 1e3 * statistics.quantiles(alone, n=20)[-1],
        f"HTTP, {CLIENTS} clients: posts a second": rate,
    }


def in_python(suggest, texts: list[str]) -> dict[str, float]:
    def seconds(some: list[str]) -> float:
        started = time.perf_counter()
        suggest(some)
        return time.perf_counter() - started

    alone = [seconds([text]) for text in texts[:ALONE]]
    return {
        "Python, one text: median ms": 1e3 * statistics.median(alone),
        f"Python, {len(texts):,} texts: posts a second": len(texts) / seconds(texts),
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
        server("-m", "tagdrift", "--workspace", root, "serve", "--port") as ours,
        server(__file__, root, posts, "--plain-server") as plain,
    ):
        take_turns(lambda url, some: asyncio.run(over_http(url, some)), ours, plain)
        swapped = asyncio.run(while_swapping(ours, root, samples[0]))
    take_turns(in_python, tagdrift.open(root).suggest, plain_suggester(root))

    print(f"| Median of {rounds} rounds | tagdrift | plain | times as fast |\n" + "|---" * 4 + "|")
    for name, sides in figures.items():
        ours, plain = map(statistics.median, sides)
        ratio = plain / ours if name.endswith("ms") else ours / plain
        print(f"| {name} | {ours:,.1f} | {plain:,.1f} | {ratio:.1f} |")
    print(f"\n{swapped}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("posts", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--plain-server", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.plain_server:
        serve_plainly(arguments.workspace, arguments.plain_server)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(arguments.workspace, Path(folder, "workspace"))
        compare(copy, arguments.posts, arguments.rounds)


if __name__ == "__main__":
    main()
