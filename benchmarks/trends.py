"""Whether trends foresee use, find what is planted and little in shuffled posts, and their time.

ahead    of each day's first ten hashtags, the share that stay up, beside two other rules
planted  bursts, loud accounts, moves and successions that are planted in real posts, and a shuffle
time     the command, from start to exit. With --generate, on a generated week of the paper's size
"""

from argparse import ArgumentParser
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import PAPERS_WEEK, processes
from benchmarks.corpus import generated_weeks, week_name
from benchmarks.planted_trends import Year, print_planted
from benchmarks.workspaces import EARLIER_WEEKS, LAST_WEEK, build_shards, new_workspace
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.counting import CountTable
from tagdrift.trends.kinds import IS_UP

FIRST, USUAL_DAYS, DAYS_AHEAD = 10, 28, 3
MASTODONS_FEWEST = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("measure", choices=["ahead", "planted", "time"])
    parser.add_argument("workspace", type=Path, help="a built one. `time` leaves a report in it")
    parser.add_argument(
        "--generate",
        type=Path,
        metavar="POSTS",
        help="real posts, from which four generated weeks are built there if there is nothing yet",
    )


def run(measure: str, workspace: Path, generate: Path | None) -> None:
    if generate and not workspace.exists():
        folder, weeks = workspace.with_name("generated").resolve(), EARLIER_WEEKS + 1
        made = new_workspace(
            workspace, "static", *generated_weeks(generate, folder, PAPERS_WEEK, weeks)
        )
        processes.call(build_shards, made, [*map(week_name, range(weeks))])
    if measure == "time":
        print_times(workspace, ["--weeks", LAST_WEEK] if generate else [])
    else:
        year = Year.of(Workspace.open(workspace))
        print_ahead(year) if measure == "ahead" else print_planted(year)


def print_times(workspace: Path, weeks: list[str]) -> None:
    processes.command(workspace, "trends", "--json", *weeks)  # checks the files, which is done once
    for options in (["--json"], ["--json", "--by", "day"], [], ["--by", "day"]):
        usage = processes.command(workspace, "trends", *weeks, *options)
        line = " ".join(["trends", *weeks, *options])
        print(f"| `{line}` | {usage.seconds:.1f} s, {usage.peak():,.0f} MB |", flush=True)


def print_ahead(year: Year) -> None:
    trends = year.trends("day")
    table = CountTable(trends.counts, trends.counts["hashtag"].unique().sort())
    authors, days = table.matrix("authors"), range(USUAL_DAYS, len(table.starts) - DAYS_AHEAD)
    ours = dict(_our_lists(trends.rows, table))
    rules = {
        "`trends --by day`": [ours.get(table.starts[day], [])[:FIRST] for day in days],
        "Mastodon's rule": [by_mastodons_rule(authors[day], authors[day - 1]) for day in days],
        "Plain counts": [_highest(authors[day]) for day in days],
    }
    shortest = [min(map(len, lists)) for lists in zip(*rules.values(), strict=True)]
    print(f"{len(days)} days\n\n| | Listed | Doubled | And 2 a day | Both, of equally many | |")
    for name, lists in rules.items():
        alike = [listed[:count] for listed, count in zip(lists, shortest, strict=True)]
        cases = (lists, 0), (lists, 2), (alike, 0), (alike, 2)
        hits = [
            np.concatenate(
                [
                    stay_up(authors[:, listed], day, least)
                    for day, listed in zip(days, some, strict=True)
                ]
            )
            for some, least in cases
        ]
        shares = " | ".join(f"{100 * found.mean():.1f} ({found.sum():,})" for found in hits)
        print(f"| {name} | {len(hits[0]):,} | {shares} |")
    print(f"Equally many: {sum(shortest):,}")


def stay_up(authors: np.ndarray, day: int, least: int) -> np.ndarray:
    """Whether the next days' authors are at least double the usual, and `least`, on average."""
    usual = authors[day - USUAL_DAYS : day].mean(axis=0)
    ahead = authors[day + 1 : day + 1 + DAYS_AHEAD].mean(axis=0)
    return (ahead > 0) & (ahead >= np.maximum(2 * usual, least))


def by_mastodons_rule(today: np.ndarray, yesterday: np.ndarray) -> list[int]:
    """At the day's end. A peak halves every four hours there, so an earlier day's is left out."""
    expected = np.maximum(yesterday, 1)
    is_scored = (today >= MASTODONS_FEWEST) & (today > expected)
    return _highest(is_scored * (today - expected) ** 2 / expected)


def _highest(scores: np.ndarray) -> list[int]:
    return [at for at in np.argsort(-scores, kind="stable")[:FIRST].tolist() if scores[at] > 0]


def _our_lists(rows: pl.DataFrame, table: CountTable) -> Iterator[tuple[date, list[int]]]:
    for start, hashtags in rows.filter(IS_UP).group_by("start").agg("hashtag").rows():
        yield start, table.hashtags.search_sorted(pl.Series(hashtags)).to_list()
