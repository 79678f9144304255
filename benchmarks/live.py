"""Live posts through `tagdrift serve`. The workspace is copied, and the clients run beside it.

`replay` sends the week that follows the workspace's newest, and asks for each post a minute ahead
of what has been sent. `births` times new hashtags from their 202 to being suggested, there and by a
second server. `soak` sends generated posts at a steady rate, while a client asks without a pause.
"""

import asyncio
import os
import statistics
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import timedelta
from itertools import count, takewhile
from pathlib import Path

import aiohttp
import httpx
import polars as pl
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.arguments import add_built_workspace
from benchmarks.processes import command_line
from benchmarks.results import print_table
from benchmarks.serving import ask, server
from benchmarks.workspaces import temporary_copy
from tagdrift.pipeline.intake.preview import kept_posts
from tagdrift.pipeline.served_window import served_window
from tagdrift.posts.filter import filter_week
from tagdrift.posts.hashtags import hashtag_key
from tagdrift.posts.schema import week_of
from tagdrift.storage.workspace import Workspace

TOKEN = "benchmark"
HEADERS = {"Authorization": f"Bearer {TOKEN}"}
BIRTHS = 30
POSTS_A_SECOND = 100


def client_of(url: str) -> httpx.Client:
    return httpx.Client(base_url=url, headers=HEADERS, timeout=600, trust_env=False)


def send(api: httpx.Client, posts: list[dict]) -> None:
    for first in range(0, len(posts), 1_000):
        api.post("/posts", json={"posts": posts[first : first + 1_000]}).raise_for_status()


def best(api: httpx.Client, text: str, **more: object) -> list[str]:
    answer = api.post("/suggest", json={"texts": [text], **more}).raise_for_status().json()
    return [hashtag_key(found["hashtag"]) for found in answer["results"][0]["suggestions"]]


def metrics_of(text: str) -> dict[str, float]:
    families = text_string_to_metric_families(text)
    return {sample.name: sample.value for family in families for sample in family.samples}


def as_sent(rows: pl.DataFrame) -> list[dict]:
    moment = pl.col("created_at").dt.to_string("iso:strict")
    return rows.select("id", moment, "author", "text").to_dicts()


def replay(workspace: Workspace, posts: Path, shared: bool) -> None:
    week = max(served_window(workspace).weeks).shifted(1)
    rows = pl.concat(kept_posts([str(posts)], workspace)).filter(week_of() == str(week))
    rows, sent, recalls = rows.sort("created_at", "id"), 0, []
    scored, _ = filter_week(rows, workspace.settings.filter)
    serve = command_line(workspace.root, "serve", "--port")
    workspace.save_settings(lambda _: {"suggest.share_personal": shared})
    with server(serve) as url, client_of(url) as api:
        for post in scored.iter_rows(named=True):
            due = rows["created_at"].search_sorted(
                post["created_at"] - timedelta(minutes=1), "left"
            )
            send(api, as_sent(rows[sent:due]))
            sent, at = max(sent, due), post["created_at"].isoformat()
            found = best(api, post["text"], authors=[post["author"]], at=at, min_score=0)
            recalls.append(statistics.fmean(hashtag in found for hashtag in post["hashtags"]))
        own = metrics_of(api.get("/metrics").text)
    print(f"{week}: recall@5 {100 * statistics.fmean(recalls):.1f} on {len(recalls):,} posts.")
    sampled, total = (own[f"tagdrift_post_recall_at_5_{name}"] for name in ("count", "sum"))
    print(f"The server's own: {100 * total / sampled:.1f} on {sampled:,.0f} posts.")


def time_births(workspace: Workspace) -> None:
    serve = command_line(workspace.root, "serve", "--port")
    with (
        server(serve) as url,
        server(serve) as other_url,
        client_of(url) as api,
        client_of(other_url) as other,
    ):
        for each in (api, other):
            each.get("/health")  # which waits until it has loaded
        delays = [*births(api, [api, other])]
    names = "to the 202", "from the 202 to being suggested", "the same by a second server"
    table = [
        [name, f"{1e3 * statistics.median(seconds):.0f}", f"{1e3 * max(seconds):.0f}"]
        for name, seconds in zip(names, zip(*delays, strict=True), strict=True)
    ]
    print_table([f"{BIRTHS} new hashtags, ms", "median", "slowest"], table)


def births(api: httpx.Client, servers: list[httpx.Client]) -> Iterator[list[float]]:
    """Three accounts use a hashtag that is new. A fourth then asks for a like text."""
    for number in range(BIRTHS):
        text, hashtag = f"Ferry {number} to Zone{number} sails again", f"ferryback{number}"
        posts = [
            {"id": f"{hashtag}-{who}", "author": who, "text": f"{text}, says {who} #{hashtag}"}
            for who in ("ann", "bo", "cy")
        ]
        started = time.perf_counter()
        send(api, posts)
        accepted = time.perf_counter()
        seconds = [accepted - started]
        for asked in servers:
            while hashtag not in best(asked, text, authors=["di"]):
                if time.perf_counter() - accepted > 10:
                    raise RuntimeError("A new hashtag was not suggested.")
            seconds.append(time.perf_counter() - accepted)
        yield seconds


async def soak(url: str, rows: pl.DataFrame, minutes: int) -> None:
    """Each post is a request of its own."""
    posts, texts = iter(rows.select("id", "author", "text").to_dicts()), rows["text"].reverse()
    table, everything = [], []
    async with aiohttp.ClientSession(url, headers=HEADERS, raise_for_status=True) as session:

        async def post_one() -> None:
            async with session.post("/posts", json={"posts": [next(posts)]}) as response:
                await response.read()

        async def feed(until: float) -> None:
            async with asyncio.TaskGroup() as sending:
                for due in takewhile(until.__gt__, count(time.monotonic(), 1 / POSTS_A_SECOND)):
                    await asyncio.sleep(due - time.monotonic())
                    sending.create_task(post_one())

        await session.get("/health")  # which waits until it has loaded
        unasked = iter(texts)
        for minute in range(minutes + 1):
            until = time.monotonic() + (60 if minute else 10)
            questions = takewhile(lambda _, until=until: time.monotonic() < until, unasked)
            feeding = feed(until if minute else 0.0)
            (seconds, failed), _ = await asyncio.gather(ask(url, questions, 1, HEADERS), feeding)
            assert not failed
            metrics = metrics_of(await (await session.get("/metrics")).text())
            everything += seconds if minute else []
            megabytes = metrics["process_resident_memory_bytes"] / 1e6
            figures = metrics["tagdrift_live_posts"], megabytes, *percentiles(seconds)
            table.append([str(minute), *(f"{figure:,.0f}" for figure in figures)])
    table.append(["all", "", "", *(f"{figure:.0f}" for figure in percentiles(everything))])
    print_table(["Minute", "live posts", "MB", "median ms", "99th percentile ms"], table)


def percentiles(seconds: list[float]) -> tuple[float, float]:
    return 1e3 * statistics.median(seconds), 1e3 * statistics.quantiles(seconds, n=100)[-1]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("trial", choices=["replay", "births", "soak"])
    add_built_workspace(parser)
    parser.add_argument("posts", type=Path, help="a file that has the posts to send")
    parser.add_argument("--minutes", type=int, default=10, help="of the soak")
    parser.add_argument(
        "--personal",
        action="store_true",
        help="keep an account's hashtag its own, as no weekly score does",
    )


def run(trial: str, workspace: Workspace, posts: Path, minutes: int, personal: bool) -> None:
    os.environ["TAGDRIFT_API__TOKEN"] = TOKEN
    with temporary_copy(workspace) as copy:
        if trial == "replay":
            replay(copy, posts, not personal)
        elif trial == "births":
            time_births(copy)
        else:
            held = sum(week.posts for week in served_window(copy).weeks.values())
            print(f"{held:,} posts are in the window. In minute 0 none arrives.\n")
            with server(command_line(copy.root, "serve", "--port")) as url:
                asyncio.run(soak(url, pl.concat(kept_posts([str(posts)], copy)), minutes))
