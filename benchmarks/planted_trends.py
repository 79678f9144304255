"""Trends that are planted in real posts, and those of posts whose times are shuffled."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Self

import numpy as np
import polars as pl

from tagdrift.pipeline.history import encoded_posts
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.corpus import CorpusTrends, WeekOfPosts
from tagdrift.trends.counting import period_start
from tagdrift.trends.kinds import IS_UP, MOVED
from tagdrift.trends.limits import By

TRIALS, SHUFFLES, MARGIN = 100, 5, timedelta(weeks=4)
STEADY = 10  # authors in each of the four weeks before a change, and of the four from it on


@dataclass(frozen=True)
class Year:
    posts: pl.DataFrame  # with `post`, each one's row among the vectors
    vectors: np.ndarray

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        weeks = encoded_posts(WorkspaceState(workspace), [workspace.weeks()])
        posts = pl.concat(week.posts for week in weeks).drop("spellings").with_row_index("post")
        return cls(posts, np.vstack([week.vectors for week in weeks]))

    def trends(self, by: By = "week") -> CorpusTrends:
        return CorpusTrends(
            [WeekOfPosts(0, self.posts.sort("created_at"), self.vectors)], by, date.min
        )

    def shuffled(self, seed: int) -> Self:
        return replace(self, posts=self.posts.with_columns(pl.col("created_at").shuffle(seed)))

    def tagged(self, uses: list[pl.DataFrame], less: tuple[pl.DataFrame, ...] = ()) -> Self:
        """With more `uses`, and without others: frames of `post` and `hashtags`."""
        own = self.posts["post", "hashtags"].explode("hashtags")
        kept = own.join(pl.concat([own.clear(), *less]), on=own.columns, how="anti")
        lists = pl.concat([kept, *uses]).unique().group_by("post").agg("hashtags")
        return replace(
            self, posts=self.posts.drop("hashtags").join(lists, "post", maintain_order="left")
        )


def print_planted(year: Year) -> None:
    for by in ("week", "day"):
        print_bursts(year, by)
        real = year.trends(by)
        print(f"By {by}, as it is: {real.rows.height} rows, {real.successions.height} successions")
        shuffles = [year.shuffled(seed).trends(by) for seed in range(SHUFFLES)]
        kinds = Counter(kind for each in shuffles for kind in each.rows["kind"])
        print(
            f"By {by}, shuffled: {[each.rows.height for each in shuffles]} rows, {dict(kinds)}, "
            f"{[each.successions.height for each in shuffles]} successions",
            flush=True,
        )
    print_changes_of_subject(year)


def print_bursts(year: Year, by: By) -> None:
    """Random authors of a period add a new hashtag, or one that ten others used in the year."""
    random, counts = np.random.default_rng(0), year.trends(by).counts
    totals = counts.group_by("hashtag").agg(pl.col("authors").sum())
    known = totals.filter(pl.col("authors") >= 10)["hashtag"].sort().shuffle(0)
    periods = year.posts.with_columns(start=period_start(by)).partition_by("start", as_dict=True)
    starts = [start for (start,) in periods if start >= min(periods)[0] + MARGIN]
    for name, size in (("new", 5), ("new", 10), ("known", 10), ("known", 20), ("one account", 0)):
        planted, uses = set(), []
        for trial, start in enumerate(random.choice(starts, TRIALS)):
            posts, hashtag = periods[start,], known[trial] if name == "known" else f"planted{trial}"
            loudest = pl.col("author") == pl.col("author").mode().min()
            some = posts.unique("author", keep="first", maintain_order=True)
            some = (
                some.sample(min(size, some.height), seed=trial) if size else posts.filter(loudest)
            )
            planted.add((hashtag, start))
            uses.append(some.select("post", hashtags=pl.lit(hashtag)))
        risen = year.tagged(uses).trends(by).changes_in_use.filter(IS_UP)
        found = planted.intersection(risen["hashtag", "start"].rows())
        print(f"By {by}, {name}, {size or 1} authors: {len(found)} of {TRIALS}", flush=True)


def print_changes_of_subject(year: Year) -> None:
    """Each trial changes steady hashtags from one week on. It pairs them by name."""
    counts, week = year.trends().counts.filter(pl.col("authors") >= STEADY), timedelta(weeks=1)
    steady, tally = set(counts["hashtag", "start"].rows()), Counter[str]()
    uses = year.posts.select("post", "hashtags", start=period_start("week")).explode("hashtags")
    for start in sorted({start for _, start in steady})[::2]:
        around = [start + week * offset for offset in range(-4, 4)]
        hashtags = sorted({tag for tag, _ in steady if all((tag, at) in steady for at in around)})
        if len(hashtags) < 2:
            continue
        others = dict(zip(hashtags, [*hashtags[1:], hashtags[0]], strict=True))
        later = uses.filter(pl.col("hashtags").is_in(hashtags), pl.col("start") >= start).drop(
            "start"
        )
        renamed = year.tagged([later.with_columns(pl.col("hashtags") + "+")], (later,)).trends()
        heirs = renamed.successions.filter(pl.col("later").str.ends_with("+"))
        right = heirs.filter(pl.col("later") == pl.col("earlier") + "+")
        swapped = year.tagged([later.with_columns(pl.col("hashtags").replace(others))], (later,))
        moved = swapped.trends().rows.filter(
            pl.col("hashtag").is_in(hashtags), kind=MOVED, start=start
        )
        tally.update(
            {
                "changed": len(hashtags),
                "renamed, and found": right.height,
                "and dated within a week": right.filter(
                    (pl.col("start") - start).abs() <= week
                ).height,
                "pairs of one with another's new name": len(hashtags) * (len(hashtags) - 1),
                "taken for a succession": heirs.filter(pl.col("earlier").is_in(hashtags)).height
                - right.height,
                "given another's posts, and moved": moved.height,
            }
        )
    print(dict(tally))
