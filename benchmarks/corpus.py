"""Generated weeks of the paper's shape, spliced from real posts. They measure size, not quality.

Each real post with a hashtag is a topic. A week has a changing part of the topics, a few of them
very popular. A generated post joins a run of its topic's words, a run from another post with the
same hashtag, and a short run from any post. Its hashtags are the topic's own, and long words of
the three posts.
"""

from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

from tagdrift.posts.hashtags import find_hashtags, without_hashtags
from tagdrift.weeks import Week

FIRST_MONDAY = datetime(2021, 1, 4, tzinfo=UTC)
TOPICS_IN_A_WEEK = 2 / 3  # of all
TURNOVER = 0.15  # of a week's topics are new
POSTS_PER_AUTHOR = 5


def week_name(number: int) -> Week:
    return Week.of(FIRST_MONDAY + timedelta(weeks=number))


def generated_weeks(real: Path, folder: Path, posts: int, weeks: int) -> list[Path]:
    """A file for each week. Those that the folder has are not made again."""
    paths = [folder / f"generated-{posts}-{week_name(week)}.parquet" for week in range(weeks)]
    folder.mkdir(parents=True, exist_ok=True)
    for week, path in enumerate(paths):
        if not path.exists():
            _week(_topics(real), week, posts).write_parquet(draft := folder / "draft")
            draft.rename(path)
    return paths


def real_texts(real: Path) -> list[str]:
    """The distinct texts of the real posts that have a hashtag, as an encoder gets them."""
    texts = _real(real)["text"].unique(maintain_order=True)
    return texts.filter(texts != "").to_list()


def _real(real: Path) -> pl.DataFrame:
    text = pl.col("text").str.replace_all("&amp;", "&")
    posts = pl.read_parquet(real, columns=["text"])
    return posts.select(
        tag=find_hashtags(text).list.first(), text=without_hashtags(text)
    ).drop_nulls()


@cache
def _topics(real: Path) -> pl.DataFrame:
    """In order of their first hashtag, each with the `first` and the `count` of its kind."""
    return (
        _real(real)
        .select(
            "tag",
            words=pl.col("text").str.split(" "),
            long_words=pl.col("text")
            .str.extract_all(r"\p{L}{6,}")
            .list.unique(maintain_order=True),
        )
        .filter(pl.col("long_words").list.len() >= 4)
        .sort("tag", maintain_order=True)
        .with_columns(first=pl.col("tag").rank("min") - 1, count=pl.len().over("tag"))
    )


def _week(topics: pl.DataFrame, week: int, posts: int) -> pl.DataFrame:
    draw = np.random.default_rng([posts, week])
    lasting = np.random.default_rng(0)
    order, appeal = lasting.permutation(len(topics)), lasting.pareto(1.5, len(topics)) + 1
    in_play = int(TOPICS_IN_A_WEEK * len(topics))
    current = np.roll(order, -int(week * TURNOVER * in_play))[:in_play]
    weights = appeal[current] * draw.lognormal(size=in_play)
    topic = draw.choice(current, posts, p=weights / weights.sum())
    first, count = (topics[name].to_numpy()[topic] for name in ("first", "count"))
    akin, stray = first + draw.integers(count), draw.integers(len(topics), size=posts)

    def run_of(column: str, rows: np.ndarray, lengths: np.ndarray, before: str) -> pl.Series:
        words = topics[column].gather(rows)
        starts = draw.integers((words.list.len().to_numpy() - lengths).clip(0) + 1)
        run = pl.col("words").list.slice("start", "length")
        joined = pl.when(pl.col("length") > 0).then(before + run.list.join(before))
        table = pl.DataFrame({"words": words, "start": starts, "length": lengths})
        return table.select(joined.fill_null("")).to_series()

    text = (
        run_of("words", topic, draw.integers(6, 20, posts), " ")
        + run_of("words", akin, draw.integers(4, 16, posts), " ")
        + run_of("words", stray, draw.integers(3, 12, posts), " ")
        + (" #" + topics["tag"].gather(topic))
        + run_of("long_words", topic, draw.poisson(1.45, posts), " #")
        + run_of("long_words", akin, draw.poisson(0.4, posts), " #")
        + run_of("long_words", stray, draw.poisson(0.25, posts), " #")
    )
    authors = max(1, posts // POSTS_PER_AUTHOR)
    # Half of all posts are by one of the few who keep to that hashtag.
    regular = (first.astype(np.int64) * 7919 + draw.zipf(1.5, posts)) % authors
    author = np.where(draw.random(posts) < 0.5, regular, draw.integers(authors, size=posts))
    seconds = pl.Series(np.sort(draw.integers(7 * 86_400, size=posts)))
    return pl.select(
        id=pl.format("generated-{}-{}", pl.lit(week), pl.int_range(posts)),
        created_at=FIRST_MONDAY + pl.duration(weeks=week, seconds=seconds),
        author=pl.format("author{}", pl.Series(author)),
        text=text.str.strip_chars(),
    )
