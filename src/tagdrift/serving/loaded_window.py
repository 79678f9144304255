"""One window of weeks, loaded and ready to answer."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import polars as pl

from tagdrift.errors import DamagedFile, DamagedLedger, ModelError
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.methods.interface import PREDICTIONS, Queries
from tagdrift.pipeline.exports import prepare_encoder, serving_encoder
from tagdrift.pipeline.history import load_history
from tagdrift.pipeline.intake.manifest import hashtag_rule
from tagdrift.pipeline.intake.unbuilt import unbuilt_rows
from tagdrift.pipeline.pins import saved_pin
from tagdrift.pipeline.served_window import NothingBuilt, ServedWindow, served_window
from tagdrift.pipeline.stages.fit import load_ranker
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.serving.answering import Answerer
from tagdrift.serving.controls import patterns_of
from tagdrift.serving.live.built import BuiltWeeks
from tagdrift.serving.live.posts import ServedPosts
from tagdrift.serving.requests import Answers, SuggestionRequest
from tagdrift.serving.trending import Trending
from tagdrift.settings.schema import Settings
from tagdrift.storage.checksums import is_intact
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.limits import DAYS_IN, By
from tagdrift.weeks import Week


class LoadedWindow:
    """It goes on answering after its files have been swept. Threads may share it."""

    def __init__(
        self,
        workspace: Workspace,
        window: ServedWindow,
        files: list[Path],
        earlier: "LoadedWindow | None",
    ) -> None:
        self.window, self._settings = window, workspace.settings
        self.ranker_name = window.ranker_name(self._settings.knn.method)
        self._files = files  # some are mapped, so damage to them would reach the answers
        weeks, history = window.memory | window.weeks, None
        with ThreadPoolExecutor(1) as beside:  # most of its time is spent without the GIL
            encoder = beside.submit(serving_encoder, workspace, window.pin)
            if weeks:
                fingerprint, is_learned = window.pin.fingerprint, bool(window.ranker)
                history = load_history(workspace, weeks, fingerprint, window.memory, is_learned)
            model = load_ranker(workspace, window.ranker) if window.ranker else None
        self.encoder = encoder.result()
        sources = WorkspaceState(workspace).hydrated.values()
        self.hashtag_rule = self._settings.read.rule or hashtag_rule(sources)
        answerer_of = partial(
            Answerer,
            method=self._settings.knn.method,
            model=model,
            encoder=self.encoder,
            rule=self.hashtag_rule,
        )
        self._built = BuiltWeeks(workspace, window, history, self.encoder, answerer_of)
        self._changing = threading.RLock()
        self._trending = {by: Trending(by) for by in DAYS_IN}
        self.posts: ServedPosts = ServedPosts(self._built, earlier.posts if earlier else None)

    def answer(self, requests: Sequence[SuggestionRequest]) -> Answers:
        posts = self._allowed_posts()
        with posts.lock.reading():
            if not (answerer := posts.answerer):
                return Answers([[] for _ in requests], self.ranker_name, None, self.hashtag_rule)
            found = answerer.answer(requests, self._settings.suggest)
            return Answers(found, self.ranker_name, posts.newest, self.hashtag_rule)

    def predict(self, queries: Queries, top: int) -> pl.DataFrame:
        """As the weekly scores do: with no block list, and however low the score."""
        posts = self._allowed_posts()
        with posts.lock.reading():
            if not posts.answerer:
                return PREDICTIONS.to_frame()
            return posts.answerer.ranker.predict(queries, top)

    def rising(self, by: By, top: int) -> list[dict[str, object]]:
        """For one thread at a time. Posts are counted without the lock, so no answer waits."""
        posts, blocked = (
            self._allowed_posts(),
            patterns_of(self._settings.suggest.blocked, self.hashtag_rule),
        )
        if not (answerer := posts.answerer):
            return []
        rows = self._trending[by].rises(answerer.history.posts, posts.serial).iter_rows(named=True)
        shown = list(islice((row for row in rows if row["hashtag"] not in blocked), top))
        with posts.lock.reading():
            return [row | {"spelling": answerer.spelling(row["hashtag"])} for row in shown]

    def catch_up(self) -> Queries | None:
        """With the posts saved since, which it returns. Usually it costs two `stat`s."""
        if not self.posts.has_arrivals:
            return None
        with self._changing:
            return self._allowed_posts().catch_up()

    def renew(self) -> None:
        """Reads the live posts afresh if that is due. Answers and arrivals go on meanwhile."""
        if self.posts.is_outdated():
            renewed = ServedPosts(self._built, self.posts)
            with self._changing:
                renewed.catch_up()
                self.posts = renewed

    def adopt(self, settings: Settings) -> bool:
        """Takes up settings that differ at most in `[suggest]`. Any others need a new load."""
        if settings != self._settings.model_copy(update={"suggest": settings.suggest}):
            return False
        self._settings = settings
        return True

    def survives(self, error: Exception) -> bool:
        """Whether it may go on answering after that error has stopped a newer one from loading."""
        if isinstance(error, DamagedFile):
            return all(map(is_intact, self._files))
        return not isinstance(error, NothingBuilt | DamagedLedger)

    def _allowed_posts(self) -> ServedPosts:
        """Checks the ledger on every call, so that no answer after an erasure draws on its post."""
        if not (posts := self.posts).has_new_ledger:
            return posts
        with self._changing:
            if not self.posts.obeys_ledger():
                self.posts = ServedPosts(self._built, self.posts)
            return self.posts


@retry_on_swap
def load_window(
    root: Path, known: LoadedWindow | None = None, ranker: Week | None = None
) -> LoadedWindow:
    """What the workspace serves now. That is `known`, at little cost, if nothing has changed."""
    if not (known or Workspace.at(root).exists):
        raise NothingBuilt(
            f"There is no workspace in {root}.", "Make one with `tagdrift run FILE`."
        )
    workspace = Workspace.open(root)
    ledger_manifest(workspace)  # refuses a damaged ledger
    window = _window_of(workspace)
    if ranker:
        window = window.with_ranker_of(workspace, ranker)
    files = [
        workspace.week(week).checked(file)
        for week, indexed in (window.memory | window.weeks).items()
        for file in indexed.files.values()
    ]
    if known and known.window == window and known.adopt(workspace.settings):
        known.renew()
        return known
    return LoadedWindow(workspace, window, files, known)


def _window_of(workspace: Workspace) -> ServedWindow:
    """Before the first run, it is one of no weeks if there are live posts."""
    try:
        return served_window(workspace)
    except NothingBuilt:
        if not any(
            found.files or found.spool.rows for found in unbuilt_rows(workspace, {}).values()
        ):
            raise
    if not saved_pin(workspace):
        if not find_spec("torch"):
            cause = "The workspace has no encoder yet, and this install cannot prepare one."
            raise ModelError(
                cause, "Start its runner, or use `tagdrift run` once, with the whole install."
            )
        workspace = prepare_encoder(workspace)
    pin = saved_pin(workspace)
    assert pin
    return ServedWindow(pin, {}, lacks_model=workspace.settings.knn.method.is_learned)
