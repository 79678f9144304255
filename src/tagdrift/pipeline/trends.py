"""The trends of a workspace's built weeks, less the posts that the ledger names."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import starmap
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from tagdrift.digests import digest
from tagdrift.errors import UsageError
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.pipeline.excluded import excluded_rows
from tagdrift.pipeline.stages.filter import FILTER, has_posts
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.written import hashtag_sign, written_posts
from tagdrift.posts.hashtags import hashtag_key, visible
from tagdrift.reports.files import PAGE, HtmlReport
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.tables import load_posts, load_vectors
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.corpus import CorpusTrends, WeekOfPosts
from tagdrift.trends.counting import COUNTED_COLUMNS
from tagdrift.trends.limits import DAYS_IN, MEMORY_WEEKS, By, with_vectors
from tagdrift.trends.network import as_graphml, hashtag_totals, used_together
from tagdrift.trends.report.page import TrendsReport
from tagdrift.weeks import Week, looks_like_weeks, parse_weeks, span


def trends_in(
    state: WorkspaceState, past: Sequence[Week], weeks: Sequence[Week], by: By
) -> CorpusTrends:
    """Of `weeks`, which have posts, as do those of their `past`."""
    recent = {*with_vectors(past, by), *weeks}

    def load(number: int, week: Week) -> WeekOfPosts:
        if week not in recent:
            return WeekOfPosts(number, _allowed(state, week, COUNTED_COLUMNS), None)
        posts = _allowed(state, week, [*COUNTED_COLUMNS, "spellings"])
        return WeekOfPosts(number, posts, _vectors(state, week))

    return CorpusTrends(starmap(load, enumerate([*past, *weeks])), by, weeks[0].start.date())


def _allowed(state: WorkspaceState, week: Week, columns: list[str] | None = None) -> pl.DataFrame:
    """With `post`, each one's row in its week. With no `columns`, whole and as it was written."""
    store, filtered = state.workspace.week(week), FILTER.result(state, week)
    assert filtered
    posts = load_posts(store, filtered, columns=columns) if columns else written_posts(state, week)
    posts, excluded = posts.with_row_index("post"), excluded_rows(state, week)
    return posts.filter(~pl.col("post").is_in(excluded)) if excluded else posts


def _vectors(state: WorkspaceState, week: Week) -> NDArray[np.float16] | None:
    """None until those of today's posts are stored."""
    filtered, indexed = FILTER.result(state, week), INDEX.result(state, week)
    if not (filtered and indexed and indexed.files["posts"] == filtered.files["posts"]):
        return None
    return load_vectors(state.workspace.week(week), indexed)


class WorkspaceTrends:
    """It reads files as they are needed, so it is for work that is retried on a swap."""

    def __init__(self, workspace: Workspace, weeks: str | None = None, by: By = "week") -> None:
        if by not in DAYS_IN:
            raise UsageError(f"There are no trends by {by!r}.", "Ask for them by week or by day.")
        self._state = state = WorkspaceState(workspace)
        built = [week for week in state.started_weeks if has_posts(state, week)]
        if not built:
            raise UsageError("No week is built yet.", "Build some with `tagdrift run FILE`.")
        self.weeks = sorted(set(parse_weeks(weeks)).intersection(built)) if weeks else built
        if not self.weeks:
            cause = f"No week of {weeks} is built, unpruned and holds posts."
            raise UsageError(cause, f"Those that are lie in {span(built)}.")
        self._past = built[: built.index(self.weeks[0])][-MEMORY_WEEKS:]
        self._inputs = self._inputs_in(state)
        self._trends = trends_in(state, self._past, self.weeks, by)

    @property
    def is_without_past(self) -> bool:
        """Whether it has only one period, and so nothing to compare."""
        return self._trends.counts["start"].n_unique() < 2

    @property
    def rows(self) -> pl.DataFrame:
        """`hashtag`, `period`, `kind`, `posts`, `authors`, `score` and `expected`."""
        return self._trends.rows.drop("start")

    def histories(self, hashtags: Iterable[str]) -> pl.DataFrame:
        """As `rows`, for every period, with no `kind` where nothing happened."""
        return self._trends.histories(self._keys(hashtags)).drop("start")

    @property
    def successions(self) -> pl.DataFrame:
        """`earlier`, `later`, `period` and `similarity`."""
        return self._trends.successions.drop("start")

    @property
    def pairs(self) -> pl.DataFrame:
        """`hashtag`, `other`, and the `posts` and `authors` that have both."""
        return used_together(self._posts)

    def graphml(self) -> str:
        """The `pairs` as a network."""
        return as_graphml(hashtag_totals(self._posts), self.pairs, self._trends.spellings)

    def report(self, hashtags: Iterable[str] = ()) -> HtmlReport:
        """Of the leading hashtags, or of those that are given."""
        state, weeks = self._state, [*self._past, *self.weeks]

        def week_of(number: int) -> WeekOfPosts:
            posts = _allowed(state, weeks[number])
            return WeekOfPosts(number, posts, _vectors(state, weeks[number]))

        report = TrendsReport(self._trends, week_of, hashtag_sign(state))
        keys = self._keys(hashtags)
        with threadpool_limits(1, "blas"):
            return report.of_hashtags(keys) if keys else report.of_leaders()

    def store(self, report: HtmlReport) -> Path:
        """In place of the last one, and where an erasure finds it. Returns its page."""
        workspace, weeks = self._state.workspace, [*self._past, *self.weeks]
        with (store := workspace.study("trends")).writing() as writer:
            files = report.add_to(writer)
            stored = Manifest(fingerprint=self._inputs, files=files, weeks=weeks, on_erase="drop")
            writer.publish("trends", stored, lambda: self._inputs_in(WorkspaceState(workspace)))
        return store.path(stored, PAGE)

    def _inputs_in(self, state: WorkspaceState) -> str:
        files = FILTER.files(state, [*self._past, *self.weeks])
        return digest(files, ledger_manifest(state.workspace).files)

    @cached_property
    def _posts(self) -> pl.DataFrame:
        return pl.concat(_allowed(self._state, week, COUNTED_COLUMNS) for week in self.weeks)

    def _keys(self, hashtags: Iterable[str]) -> list[str]:
        given = [hashtags] if isinstance(hashtags, str) else hashtags
        return list(dict.fromkeys(map(self._key, given)))

    def _key(self, hashtag: str) -> str:
        known, written = self._trends.counts["hashtag"], visible(hashtag).strip()
        # A label such as `c#` has a sign of its own, and Weibo's have one at each end.
        forms = written, written.lstrip("#\uff03"), written.strip("#\uff03,")
        if key := next((key for key in map(hashtag_key, forms) if key in known), None):
            return key
        if looks_like_weeks(written):
            raise UsageError(f"{written} is no hashtag.", "Name weeks with --weeks, or `weeks=`.")
        near = get_close_matches(hashtag_key(forms[-1]), known.unique().sort())
        raise UsageError(
            f"No post of {span([*self._past, *self.weeks])} has the hashtag {hashtag[:100]!r}.",
            f"Did you mean {' or '.join(near)}?"
            if near
            else "`tagdrift trends` lists some that do.",
        )
