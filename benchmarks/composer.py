"""What the rules of serving gain and cost in a built workspace, and how long a keystroke takes.

`rules` replays its weeks under live cutoffs. `speed` asks its served window one text at a time.
"""

import time
from argparse import ArgumentParser
from collections.abc import Iterator
from statistics import median

import numpy as np
import polars as pl

from benchmarks.arguments import add_built_workspace
from benchmarks.replay import DEFAULTS, SHARING, Replay, recall, replays
from benchmarks.results import print_table
from tagdrift.evaluation.completion import Keystrokes
from tagdrift.pipeline.history import posts_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.serving.loaded_window import load_window
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.storage.workspace import Workspace

PREFIXES = {"a bare #": 0, "one letter": 1, "two letters": 2, "five letters": 5}


def rules(replay: Replay) -> Iterator[tuple[str, float]]:
    posts, truth = replay.posts, replay.posts["hashtags"]
    shared = replay.ask(posts, SHARING, min_score=0)
    yield "Recall@5, with one account's hashtags shared", recall(shared, truth)
    yield "With them kept to that account", recall(replay.ask(posts, min_score=0), truth)
    answers = replay.ask(posts)
    yield "With silence too, as by default", recall(answers, truth)
    yield "Posts that then get no suggestion", 100 * np.mean([not found for found in answers])

    nobody = posts.with_columns(author=pl.lit(None, pl.String))
    yield "Text alone, shared", recall(replay.ask(nobody, SHARING, min_score=0), truth)
    yield "Text alone, kept to that account", recall(replay.ask(nobody, min_score=0), truth)

    several = posts.filter(truth.list.len() > 1)
    others, first = several["hashtags"].list.slice(1), several["hashtags"].list.first()
    plain = zip(replay.ask(several, min_score=0, top=6), first, strict=True)
    blind = [[key for key in found if key != own][:5] for found, own in plain]
    yield "Recall@5 of a post's other hashtags, with its first left out", recall(blind, others)
    given = several.with_columns(text=pl.col("text") + " #" + pl.col("spellings").list.first())
    yield "With that one in the text", recall(replay.ask(given, min_score=0), others)

    typed = Keystrokes.of(posts.drop("written"), posts["written"]).posts
    for letters in (1, 2):
        asked = typed.with_columns(prefix=pl.col("hashtag").str.head(letters))
        for name, options in {"shared": SHARING, "as by default": DEFAULTS}.items():
            right = recall(
                replay.ask(asked, options, top=1),
                pl.Series(typed.select(pl.concat_list("hashtag"))),
            )
            yield f"Completion, right first after {letters}, {name}", right


def speed(workspace: Workspace, posts: int) -> Iterator[list[str]]:
    """Each text is new to the server. The kinds take turns, so that a busy machine slows all."""
    state, window = WorkspaceState(workspace), load_window(workspace.root)
    asked = posts_of(state, max(window.window.full_weeks)).head(posts + 1)
    seconds: dict[str, list[float]] = {kind: [] for kind in ("`suggest`", *PREFIXES)}
    for text, author, hashtags in asked.select("text", "author", "hashtags").iter_rows():
        for kind, spent in seconds.items():
            prefix = hashtags[0][: PREFIXES[kind]] if kind in PREFIXES else None
            started = time.perf_counter()
            window.answer([SuggestionRequest(text, author, prefix=prefix)])
            spent.append(time.perf_counter() - started)
    lone = median(seconds["`suggest`"])
    for kind, spent in seconds.items():
        yield [kind, f"{1_000 * median(spent):.1f}", f"{median(spent) / lone:.2f}"]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("part", choices=["rules", "speed"])
    add_built_workspace(parser)
    parser.add_argument("--every", type=int, default=4, help="test on every nth week")
    parser.add_argument("--posts", type=int, default=300, help="of each week")


def run(part: str, workspace: Workspace, every: int, posts: int) -> None:
    if part == "speed":
        print_table(["Request", "Median, ms", "Share of `suggest`"], speed(workspace, posts))
        return
    means = pl.DataFrame([dict(rules(week)) for week in replays(workspace, every, posts)]).mean()
    print_table(["", "Percent"], ([mean.name, f"{mean.item():.1f}"] for mean in means))
