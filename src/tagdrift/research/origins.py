"""Where the two periods of `change` and `adapt` come from: text files, or built weeks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.pipeline.plan import require_current
from tagdrift.pipeline.stages.filter import FILTER, has_posts
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import inputs_of
from tagdrift.pipeline.written import written_posts
from tagdrift.posts.schema import who_wrote
from tagdrift.research.corpora import read_parses, read_texts
from tagdrift.research.periods import Period
from tagdrift.research.terms import with_hashtags_kept
from tagdrift.weeks import Week, looks_like_weeks, parse_weeks, span


@dataclass(frozen=True)
class Origin:
    """Where a period's texts are. With no path, in those of its weeks that hold posts."""

    name: str
    path: Path | None = None
    weeks: tuple[Week, ...] = ()

    @classmethod
    def of(cls, state: WorkspaceState, given: str | Path) -> Self:
        if isinstance(given, Path) or not looks_like_weeks(given):
            return cls(Path(given).name, Path(given).expanduser())
        named = parse_weeks(given)
        if not (weeks := tuple(filter(partial(has_posts, state), named))):
            raise UsageError(
                f"No week of {given} is built, unpruned and holds posts.", "See `tagdrift status`."
            )
        require_current(state, sorted(set(named).intersection(state.weeks)), FILTER)
        return cls(span(list(weeks)), weeks=weeks)

    @property
    def key(self) -> str:
        return str(self.path.resolve()) if self.path else self.name

    def read(self, state: WorkspaceState, terms: Sequence[str] = ()) -> Period:
        """A post's text has no hashtags but those among `terms`."""
        if not self.path:
            return period_of(self.name, [written_posts(state, week) for week in self.weeks], terms)
        encoding = state.settings.read.encoding
        if (tokens := read_parses(self.path, encoding)) is not None:
            return Period.of_tokens(self.name, tokens)
        return Period.of(self.name, read_texts(self.path, encoding))


def origins_of(state: WorkspaceState, earlier: str | Path, later: str | Path) -> list[Origin]:
    first, second = Origin.of(state, earlier), Origin.of(state, later)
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


def has_same_posts(then: WorkspaceState, weeks: Sequence[Week]) -> bool:
    """Whether the weeks still hold just the posts that were read."""
    now = WorkspaceState(then.workspace)
    is_stale = any(FILTER.is_stale(now, week) for week in weeks)
    return inputs_of(now, weeks) == inputs_of(then, weeks) and not is_stale


def period_of(name: str, weekly: Sequence[pl.DataFrame], terms: Sequence[str] = ()) -> Period:
    posts = pl.concat(weekly)
    texts = posts.select(
        "written",
        "created_at",
        "hashtags",
        text=with_hashtags_kept(posts, terms),
        document=pl.int_range(pl.len()),
        author=who_wrote(),
        handle="author",
    )
    return Period.of(name, texts)
