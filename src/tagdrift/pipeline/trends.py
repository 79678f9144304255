"""The trends of a workspace's built weeks, less the posts that the ledger names."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache, cached_property
from pathlib import Path

import polars as pl

from tagdrift.digests import digest
from tagdrift.errors import UsageError
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.pipeline.excluded import excluded_rows
from tagdrift.pipeline.intake.manifest import hashtag_rule
from tagdrift.pipeline.stages.filter import FILTER, has_posts
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.written import written_posts
from tagdrift.posts.hashtags import hashtag_key, visible
from tagdrift.reports.files import PAGE, Report
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.tables import load_posts, load_vectors
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.corpus import CorpusTrends, WeekOfPosts
from tagdrift.trends.counting import COUNTED_COLUMNS
from tagdrift.trends.network import used_together
from tagdrift.trends.limits import DAYS_IN, MEMORY_WEEKS, By, with_vectors
from tagdrift.weeks import Week, parse_weeks, span


def trends_in(state: WorkspaceState, past: Sequence[Week], weeks: Sequence[Week], by: By) -> CorpusTrends:
    """Of `weeks`, which have posts, as do those of their `past`."""
    return CorpusTrends(_counted(state, [*past, *weeks], {*with_vectors(past, by), *weeks}), by, weeks[0].start.date())


def _counted(
    state: WorkspaceState, weeks: Iterable[Week], wanting_vectors: Collection[Week]
) -> Iterator[WeekOfPosts]:
    for week in weeks:
        store, filtered = state.workspace.week(week), FILTER.result(state, week)
        indexed = INDEX.result(state, week) if week in wanting_vectors else None
        is_encoded = indexed and filtered and indexed.files["posts"] == filtered.files["posts"]
        vectors = load_vectors(store, indexed) if indexed and is_encoded else None
        yield WeekOfPosts(_allowed(state, week, COUNTED_COLUMNS), vectors)


def _allowed(state: WorkspaceState, week: Week, columns: list[str]) -> pl.DataFrame:
    """With `post`, each one's row in its week."""
    filtered = FILTER.result(state, week)
    assert filtered
    posts = load_posts(state.workspace.week(week), filtered, columns=columns).with_row_index("post")
    return posts.filter(~pl.col("post").is_in(excluded_rows(state, week)))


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

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """`hashtag`, `other`, and the `posts` and `authors` that have both."""
        return used_together(self._posts(COUNTED_COLUMNS))

    def graphml(self) -> bytes:
        from tagdrift.trends.network import as_graphml, hashtag_totals

        return as_graphml(hashtag_totals(self._posts([*COUNTED_COLUMNS, "spellings"])), self.pairs)

    def report(self, hashtags: Iterable[str] = ()) -> Report:
        """Of the leading hashtags, or of those that are given."""
        from tagdrift.trends.report import TrendsReport

        weeks = [*self._past, *self.weeks]
        written = cache(lambda number: written_posts(self._state, weeks[number]))
        posts = self._posts([*COUNTED_COLUMNS, "spellings"])
        sign = "" if self._rule == "labels" else "#"
        return TrendsReport(self._trends, posts, written, sign).report(self._keys(hashtags))

    def store(self, report: Report) -> Path:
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

    def _posts(self, columns: list[str]) -> pl.DataFrame:
        return pl.concat(_allowed(self._state, week, columns) for week in self.weeks)

    @cached_property
    def _rule(self) -> str:
        return self._state.settings.read.rule or hashtag_rule(self._state.hydrated.values())

    def _keys(self, hashtags: Iterable[str]) -> list[str]:
        given = [hashtags] if isinstance(hashtags, str) else hashtags
        return list(dict.fromkeys(map(self._key, given)))

    def _key(self, hashtag: str) -> str:
        known, written = self._trends.counts["hashtag"], visible(hashtag).strip()
        # A label such as `c#` has a sign of its own, and Weibo's have one at each end.
        forms = written, written.lstrip("#\uff03"), written.strip("#\uff03,")
        if key := next((key for key in map(hashtag_key, forms) if key in known), None):
            return key
        near = get_close_matches(hashtag_key(forms[-1]), known.unique().sort())
        raise UsageError(
            f"No post of {span([*self._past, *self.weeks])} has the hashtag {hashtag[:100]!r}.",
            f"Did you mean {' or '.join(near)}?" if near else "`tagdrift trends` lists some that do.",
        )
