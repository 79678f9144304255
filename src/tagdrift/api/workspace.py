"""What `tagdrift.open` gives. Each method imports its own needs, so that suggesting stays light."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TYPE_CHECKING, Literal, ParamSpec

import polars as pl

from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.serving.suggester import Suggester
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.limits import By
from tagdrift.trends.options import Method, VectorMethod

if TYPE_CHECKING:
    from tagdrift.reports.files import HtmlReport

Arguments = ParamSpec("Arguments")
Terms = str | Iterable[str]  # a string may hold several, with commas
Texts = str | os.PathLike[str]  # a range of weeks, or a file


@contextmanager
def _whole_install() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        from tagdrift.cli.app import lacking

        raise lacking(error.name or "a package") from None


def _as_frame(make: "Callable[Arguments, HtmlReport]") -> Callable[Arguments, pl.DataFrame]:
    @wraps(make, assigned=["__doc__"])
    def frame(*arguments: Arguments.args, **options: Arguments.kwargs) -> pl.DataFrame:
        return next(iter(make(*arguments, **options).tables.values()))

    return frame


class OpenWorkspace(Suggester):
    """It suggests hashtags, and gives what the commands do as Polars frames and as reports.

    Weeks are written as for the commands: "2021-W08", or "2021-W01..2021-W48".
    """

    def status(self, weeks: str | None = None) -> pl.DataFrame:
        """A row for each week: its state, rows, posts and disk use."""
        from tagdrift.api.weeks import status_frame

        return status_frame(self._to_read(), weeks)

    def scores(self, weeks: str | None = None) -> pl.DataFrame:
        """A row for each week and method, with a column for each metric."""
        from tagdrift.api.weeks import scores_frame

        return scores_frame(self._to_read(), weeks)

    @_whole_install()
    def sql(self, query: str) -> pl.DataFrame:
        """One DuckDB SELECT over the views of `tagdrift sql`."""
        from tagdrift.pipeline.queries import query_frame

        return query_frame(self._to_read(), query)

    @_whole_install()
    @retry_on_swap
    def trends(
        self, hashtags: Terms = (), weeks: str | None = None, *, by: By = "week"
    ) -> pl.DataFrame:
        """What rose, fell, came, went and moved; or each period of the `hashtags` given."""
        from tagdrift.pipeline.trends import WorkspaceTrends

        found, chosen = WorkspaceTrends(self._to_read(), weeks, by), _listed(hashtags)
        return found.histories(chosen) if chosen else found.rows

    @_whole_install()
    @retry_on_swap
    def trends_report(
        self, hashtags: Terms = (), weeks: str | None = None, *, by: By = "week"
    ) -> "HtmlReport":
        """Of the leading hashtags, or of those given."""
        from tagdrift.pipeline.trends import WorkspaceTrends

        return WorkspaceTrends(self._to_read(), weeks, by).report(_listed(hashtags))

    @_whole_install()
    def hashtag_change_report(
        self, earlier: str, later: str, *, method: VectorMethod | None = None
    ) -> "HtmlReport":
        """Hashtags by how far their posts moved between two ranges of weeks."""
        from tagdrift.research.change.run import change_hashtags

        return change_hashtags(self._to_analyse(), earlier, later, method).report

    @_whole_install()
    def word_change_report(
        self,
        earlier: Texts,
        later: Texts,
        words: Terms = (),
        *,
        method: Method | None = None,
        model: str | None = None,
    ) -> "HtmlReport":
        """Words by how much their meaning changed. With no `words`, the frequent ones."""
        from tagdrift.pipeline.configure import model_as_recorded
        from tagdrift.pipeline.stage import holding_the_gpu
        from tagdrift.research.change.run import WordsRequest, change_words

        workspace = self._to_analyse()
        model = model and model_as_recorded(workspace, model)
        request = WordsRequest((os.fspath(earlier), os.fspath(later)), words=_listed(words))
        chosen = workspace.overriding("change", method=method, model=model)
        with holding_the_gpu(chosen):
            return change_words(chosen, request).report

    @_whole_install()
    def timeline_report(
        self, words: Terms, weeks: str | None = None, *, period: int = 1
    ) -> "HtmlReport":
        """Words' and #hashtags' paths through periods of `period` weeks, and when each moved."""
        from tagdrift.research.change.timeline import change_timeline

        return change_timeline(self._to_analyse(), _listed(words), weeks, period).report

    @_whole_install()
    def study_report(self, preset: Literal["default", "paper"] = "default") -> "HtmlReport":
        """That of the last `tagdrift study`."""
        from tagdrift.research.study.stored import stored_report

        return stored_report(self._to_read(), preset)

    hashtag_change = _as_frame(hashtag_change_report)
    word_change = _as_frame(word_change_report)
    timeline = _as_frame(timeline_report)

    def __repr__(self) -> str:
        return f"tagdrift.open({os.fspath(self._follower.root)!r})"

    def _to_read(self) -> Workspace:
        workspace = Workspace.open(self._follower.root)
        ledger_manifest(workspace)  # refuses a damaged ledger
        return workspace

    def _to_analyse(self) -> Workspace:
        """Erasures that are waiting come first, or a report could quote their posts."""
        from tagdrift.operations.repair import heal

        heal(workspace := self._to_read())
        if ledger_manifest(workspace).pending:
            from tagdrift.cli.receipts import finish_erasures

            finish_erasures(workspace)
        return workspace


def _listed(words: Terms) -> list[str]:
    return words.split(",") if isinstance(words, str) else list(words)
