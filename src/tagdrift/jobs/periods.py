"""The two periods that `change` and `adapt` take: each a text file, or a range of built weeks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import polars as pl

from tagdrift.change.hashtags import EncodedPosts
from tagdrift.change.periods import Period
from tagdrift.errors import UsageError, WorkspaceError
from tagdrift.posts.schema import who_wrote
from tagdrift.sources.corpora import read_parses, read_texts
from tagdrift.stages import Stage
from tagdrift.storage.history import load_posts, load_vectors, posts_of
from tagdrift.storage.models import inputs_of
from tagdrift.storage.survey import Survey
from tagdrift.weeks import Week, looks_like_weeks, parse_weeks, span


@dataclass(frozen=True)
class Origin:
    """Where a period's texts are. With no path, in those of its weeks that hold posts."""

    name: str
    path: Path | None = None
    weeks: tuple[Week, ...] = ()

    @classmethod
    def of(cls, survey: Survey, given: str | Path) -> Self:
        if isinstance(given, Path) or not looks_like_weeks(given):
            return cls(Path(given).name, Path(given).expanduser())
        named = parse_weeks(given)
        if not (weeks := tuple(filter(survey.has_posts, named))):
            raise UsageError(
                f"No week of {given} is built, unpruned and holds posts.", "See `tagdrift status`."
            )
        require_current(survey, sorted(set(named).intersection(survey.weeks)), Stage.FILTER)
        return cls(span(list(weeks)), weeks=weeks)

    @property
    def key(self) -> str:
        return str(self.path.resolve()) if self.path else self.name

    def read(self, survey: Survey) -> Period:
        if not self.path:
            return period_of(self.name, [posts_of(survey, week) for week in self.weeks])
        encoding = survey.settings.read.encoding
        if (tokens := read_parses(self.path, encoding)) is not None:
            return Period.of_tokens(self.name, tokens)
        return Period.of(self.name, read_texts(self.path, encoding))


def origins_of(survey: Survey, earlier: str | Path, later: str | Path) -> list[Origin]:
    first, second = Origin.of(survey, earlier), Origin.of(survey, later)
    if first.weeks and second.weeks and first.weeks[-1] >= second.weeks[0]:
        raise UsageError(
            f"{first.name} does not end before {second.name} starts.",
            "Name the earlier weeks first, and no week twice.",
        )
    if first.name == second.name:  # files of two folders
        return [replace(o, name="/".join(Path(o.key).parts[-2:])) for o in (first, second)]
    return [first, second]


def weeks_of(origins: Sequence[Origin]) -> list[Week]:
    return [week for origin in origins for week in origin.weeks]


def require_current(survey: Survey, weeks: Sequence[Week], stage: Stage) -> None:
    """Or posts that have been hidden since would be drawn on."""
    for week in weeks:
        if survey.is_stale(week, Stage.FILTER) or survey.is_stale(week, stage):
            raise WorkspaceError(f"{week} is not up to date.", "Run `tagdrift run` first.")


def has_same_posts(then: Survey, weeks: Sequence[Week]) -> bool:
    """Whether the weeks still hold just the posts that were read."""
    now = Survey(then.workspace)
    is_stale = any(now.is_stale(week, Stage.FILTER) for week in weeks)
    return inputs_of(now, weeks) == inputs_of(then, weeks) and not is_stale


def period_of(name: str, weekly: Sequence[pl.DataFrame]) -> Period:
    columns = {
        "document": pl.int_range(pl.len()),
        "author": who_wrote(),
        "handle": pl.col("author"),
    }
    return Period.of(name, pl.concat(weekly).select("text", **columns))


def encoded_posts(survey: Survey, periods: Sequence[Sequence[Week]]) -> list[EncodedPosts]:
    return [
        EncodedPosts(number, load_posts(shelf, indexed), load_vectors(shelf, indexed))
        for number, weeks in enumerate(periods)
        for week, indexed in survey.indexes(weeks).items()
        for shelf in [survey.workspace.week(week)]
    ]
