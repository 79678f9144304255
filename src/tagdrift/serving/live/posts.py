"""The posts that are served: the built weeks' and the live ones, less those of the ledger."""

import time
from datetime import datetime, timedelta
from itertools import count

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.ledger.entries import read_ledger
from tagdrift.methods.interface import History, Queries
from tagdrift.methods.ranker.state.tokens import word_lists
from tagdrift.platforms.spool import is_deleted
from tagdrift.posts.identity import IDENTIFYING
from tagdrift.posts.schema import CANONICAL_ORDER
from tagdrift.search.live import LiveSearch
from tagdrift.serving.answering import Answerer
from tagdrift.serving.live.admission import Admission
from tagdrift.serving.live.built import BuiltWeeks
from tagdrift.serving.live.tail import Tail
from tagdrift.serving.live.vectors import vectors_of
from tagdrift.serving.shared_lock import SharedLock
from tagdrift.storage.manifest import LEDGER

_ORDER = CANONICAL_ORDER[:2]
# A post that is no later than this passes for the newest, until all are put in order again.
_SLIGHTLY_LATE = timedelta(hours=1)
# That is done at once among few posts, and otherwise so seldom that it takes about 2% of the time.
_FEW_POSTS, _POSTS_PER_SECOND_OF_DELAY = 15_000, 1_200
_serials = count()


class ServedPosts:
    """It only grows. To lose a post, or to put a late one in its place, make another.

    Threads may use `answerer` while they hold `lock` for reading. All else is for one at a time.
    """

    def __init__(self, built: BuiltWeeks, earlier: "ServedPosts | None" = None) -> None:
        """An `earlier` one spares it encoding the posts that they share."""
        workspace, window = built.workspace, built.window
        self._built, self.lock = built, SharedLock()
        self.serial = next(_serials)  # for caches, which must not keep its posts in memory
        self._ledger_version = workspace.ledger().version(LEDGER)
        self._excluded = read_ledger(workspace).excluded
        self._is_allowed = built.allowed(self._excluded)
        self._weeks = built.narrowed(self._is_allowed)
        zone = workspace.settings.read.timezone
        self._admission = Admission(self._weeks.posts if self._weeks else None, zone)
        self._tail = Tail(workspace, window.memory | window.weeks)
        self._rows: list[pl.DataFrame] = []  # all that were read, for the ledger to be checked on
        self._is_current = True  # until a post comes late, or one that it holds is deleted
        self.answerer: Answerer | None = None

        posts, vectors = self._admitted(self._tail.all_rows(), earlier)
        self._ordered, self._search = _interleaved(self._weeks, posts, vectors)
        self._appended: list[pl.DataFrame] = []
        self.live_posts = posts.height
        self.oldest_live: datetime | None = posts["created_at"][0] if posts.height else None
        times = self._ordered["created_at"]
        self.newest: datetime | None = times[-1] if len(times) else None
        if self._ordered.height:
            self.answerer = built.answerer_of(History(self._ordered, self._search))
        delay = (self._ordered.height - _FEW_POSTS) / _POSTS_PER_SECOND_OF_DELAY
        self._may_renew_at = time.monotonic() + delay

    @property
    def is_cut(self) -> bool:
        """Whether its oldest live posts are left out, since no run has built them."""
        return self._tail.is_cut

    @property
    def has_arrivals(self) -> bool:
        return self._tail.has_grown

    @property
    def has_new_ledger(self) -> bool:
        """It costs one `stat`. A workspace that has gone altogether can erase no more."""
        workspace = self._built.workspace
        return workspace.ledger().version(LEDGER) != self._ledger_version and workspace.exists

    def obeys_ledger(self) -> bool:
        """Whether today's ledger allows the same posts."""
        workspace = self._built.workspace
        version, now = workspace.ledger().version(LEDGER), read_ledger(workspace).excluded
        if now is not self._excluded and (
            (self._built.allowed(now) != self._is_allowed).any()
            or any((now.matches(rows) != self._excluded.matches(rows)).any() for rows in self._rows)
        ):
            return False
        self._ledger_version, self._excluded = version, now
        return True

    def is_outdated(self) -> bool:
        is_due = not self._is_current and time.monotonic() > self._may_renew_at
        return is_due or self._tail.is_outdated()

    def catch_up(self) -> Queries | None:
        """Appends what has been saved, and returns each post as of its own time."""
        rows, deletions = self._tail.new_rows()
        try:
            self._is_current &= not self._is_late(rows) and not self._holds_any(deletions, rows)
            return self._append(*self._admitted(rows))
        except BaseException:
            self._is_current, self._may_renew_at = False, 0  # the tail will not give them again
            raise

    def _is_late(self, rows: pl.DataFrame) -> bool:
        if not (rows.height and self.answerer):
            return False
        last = self.answerer.history.posts.slice(-1).select(_ORDER).row(0)
        return min(rows.select(_ORDER).rows()) <= last

    def _holds_any(self, deletions: list[pl.DataFrame], new: pl.DataFrame) -> bool:
        held = [*self._rows, new]
        return any(len(rows.filter(is_deleted(some))) for some in deletions for rows in held)

    def _append(self, posts: pl.DataFrame, vectors: NDArray[np.float16]) -> Queries | None:
        if posts.height and self.newest:
            late = posts["created_at"].search_sorted(self.newest - _SLIGHTLY_LATE)
            posts = posts[late:].with_columns(pl.col("created_at").clip(self.newest))
            vectors = vectors[late:]
        if posts.is_empty():
            return None
        self._appended = _with_chunk(self._appended, posts)
        history = History(pl.concat([self._ordered, *self._appended]), self._search)
        with self.lock.writing():
            self._search.append(vectors)
            if self.answerer:
                self.answerer.catch_up(history)
            else:
                self.answerer = self._built.answerer_of(history)
            self.newest = posts["created_at"][-1]
        self.live_posts += posts.height
        self.oldest_live = self.oldest_live or posts["created_at"][0]
        return Queries(posts.with_columns(cutoff="created_at"), vectors)

    def _admitted(
        self, rows: pl.DataFrame, earlier: "ServedPosts | None" = None
    ) -> tuple[pl.DataFrame, NDArray[np.float16]]:
        encoder, columns = self._built.encoder, self._built.columns
        if rows.height:
            self._rows = _with_chunk(self._rows, rows.select(IDENTIFYING))
            rows = self._admission.admit(rows, self._excluded)
        if rows.is_empty():
            return columns.to_frame(), np.empty((0, encoder.dimension), np.float16)
        if "words" in columns:
            rows = rows.with_columns(word_lists(rows["written"]))
        source = earlier if earlier and earlier._built.encoder.pin == encoder.pin else self
        held = source.answerer.history if source.answerer and source is not self else None
        return rows.select(columns.names()), vectors_of(rows, encoder, held, source.lock)


def _interleaved(
    weeks: History | None, live: pl.DataFrame, vectors: NDArray[np.float16]
) -> tuple[pl.DataFrame, LiveSearch]:
    """Both are in order. Only the built posts after the first live one are moved."""
    built = weeks.posts if weeks else live.clear()
    times = built["created_at"]
    first = times.search_sorted(live["created_at"][0], "left") if len(live) else len(built)
    flagged = built[first:].with_columns(is_live=False), live.with_columns(is_live=True)
    mixed = pl.concat(flagged).sort(_ORDER, maintain_order=True)
    is_live = np.append(np.zeros(first, dtype=bool), mixed["is_live"].to_numpy())
    posts = pl.concat([built[:first], mixed.drop("is_live")])
    return posts, LiveSearch(weeks.search if weeks else None, vectors, is_live)


def _with_chunk(chunks: list[pl.DataFrame], rows: pl.DataFrame) -> list[pl.DataFrame]:
    """The last are joined until each is twice the next, so they stay few at little cost."""
    while chunks and chunks[-1].height < 2 * rows.height:
        *chunks, last = chunks
        rows = pl.concat([last, rows], rechunk=True)
    return [*chunks, rows]
