"""Posts that an app sends: each is checked, and saved to a spool unless it has come before."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate
from typing import Annotated, Any, Self

import msgspec
import polars as pl

from tagdrift.digests import digest
from tagdrift.encoders.interface import Encoder
from tagdrift.ledger.entries import read_ledger
from tagdrift.pipeline.intake.files import POSTED
from tagdrift.pipeline.intake.manifest import Hydrated, hashtag_rule
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.manifests import SPOOL, Spool
from tagdrift.platforms.spool import SPOOLED, spooled, with_vectors
from tagdrift.posts.hashtags import cleaned_texts, has_word
from tagdrift.posts.identity import is_repeat
from tagdrift.posts.reasons import BAD_ROWS, Reason
from tagdrift.posts.rules import HashtagRule
from tagdrift.posts.schema import first_reason, week_of
from tagdrift.sources.dates import to_utc
from tagdrift.sources.normalize import RawPost, raw_frame, to_rows, with_ids
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.post_ids import is_rounded
from tagdrift.storage.manifest import HYDRATE
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.tables import scan_files, scan_parts
from tagdrift.storage.workspace import Workspace

MAX_CHARACTERS = 25_000  # the longest post on X
MAX_NAME_CHARACTERS = 500
MAX_HASHTAGS = 100

_Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_CHARACTERS)]
_IDENTIFYING = ["id", "created_at", "author", "author_id", "text"]
_WEEKS_RECALLED = 2  # a post that is sent again with no time gets a later one


class NewPost(msgspec.Struct, forbid_unknown_fields=True):
    """As an app sends it. One with no `id` or no `text` is dropped under that reason."""

    id: _Name | int | None = None
    text: Annotated[str, msgspec.Meta(max_length=MAX_CHARACTERS)] | None = None
    created_at: _Name | float | None = None
    author: _Name | int | None = None
    author_id: _Name | int | None = None
    hashtags: Annotated[list[_Name], msgspec.Meta(max_length=MAX_HASHTAGS)] | None = None


@dataclass(frozen=True, slots=True)
class DroppedPost:
    index: int  # its place in the list that was sent, from 0
    reason: str
    detail: str | None = None  # what is wrong with a `malformed` one


@dataclass(frozen=True, slots=True)
class Added:
    kept: int
    dropped: dict[str, int]
    dropped_posts: list[DroppedPost]

    @classmethod
    def of(cls, sent: int, dropped: list[DroppedPost]) -> Self:
        counts = Counter(post.reason for post in dropped)
        return cls(sent - len(dropped), dict(counts.most_common()), dropped)

    @classmethod
    def of_parts(cls, parts: Iterable[Self]) -> Self:
        sent, dropped = 0, list[DroppedPost]()
        for part in parts:
            dropped += (replace(post, index=sent + post.index) for post in part.dropped_posts)
            sent += part.kept + len(part.dropped_posts)
        return cls.of(sent, dropped)


def save_posts(
    workspace: Workspace,
    lists: Sequence[Sequence[object]],
    encoder: Encoder | None,
    rule: HashtagRule | None = None,
) -> list[Added]:
    """Several callers' posts in one write, which is on disk when this returns.

    A caller that knows the workspace's `rule` spares a look at every source's manifest.
    """
    options = workspace.settings.read
    rule = options.rule or rule or hashtag_rule(WorkspaceState(workspace).hydrated.values())
    now, sent = datetime.now(UTC).isoformat(), [post for posts in lists for post in posts]
    read = [_read(post, now) for post in sent]
    rows = _rows_of([raw for raw, _ in read], options, rule).with_columns(
        caller=pl.Series([at for at, posts in enumerate(lists) for _ in posts], dtype=pl.UInt32),
        mark=pl.Series([int(digest(ascii(post)), 16) for post in sent], dtype=pl.UInt64),
    )
    rows = _save(workspace, with_vectors(rows, encoder))
    reasons, ends = rows["dropped"].to_list(), list(accumulate(map(len, lists)))
    return [
        _outcome(reasons[start:end], (detail for _, detail in read[start:end]))
        for start, end in zip([0, *ends], ends, strict=False)
    ]


def _read(given: Any, now: str) -> tuple[RawPost, str | None]:
    if isinstance(given, dict) and hasattr(given.get("created_at"), "isoformat"):
        given = given | {"created_at": given["created_at"].isoformat()}
    try:
        post = msgspec.convert(given, NewPost)
    except msgspec.ValidationError as error:
        return RawPost(dropped=Reason.MALFORMED), ascii(str(error)[:100])[1:-1]
    time = now if post.created_at is None else str(post.created_at)
    given_names = post.id, post.author, post.author_id
    post_id, author, account = (None if name is None else str(name) for name in given_names)
    return RawPost(
        post_id, time, post.text, author, account, post.hashtags or (), escaped=True
    ), None


def _rows_of(posts: Sequence[RawPost], options: ReadOptions, rule: HashtagRule) -> pl.DataFrame:
    """A `ROW` for each."""
    ruled = [msgspec.structs.replace(post, rule=rule) for post in posts]
    raw = with_ids(raw_frame(ruled, range(len(posts))))
    # One post cannot tell whether 03/04 is in March, as a whole file can.
    orders = [True, False] if options.date_order == "auto" else [options.date_order == "day-first"]
    times = [to_utc(raw["time"], options.timezone, partial(bool, order)) for order in orders]
    raw = raw.with_columns(
        time=pl.when(times[0] == times[-1]).then(times[0]),
        dropped=pl.coalesce("dropped", first_reason({Reason.NO_ID: is_rounded(pl.col("id"))})),
    )
    rows = to_rows(raw, options.timezone, bool)
    no_words = first_reason({Reason.NO_WORDS: ~has_word(pl.lit(cleaned_texts(rows)))})
    return rows.with_columns(dropped=pl.coalesce("dropped", no_words))


def _save(workspace: Workspace, rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the rows with their final reasons. One that came before is not counted again."""
    store, is_kept, is_again = workspace.posted(), pl.col("dropped").is_null(), pl.col("is_again")
    with store.writing() as writer:
        spool = store.read(SPOOL, Spool) or Spool()
        # Under the lock, so that no erasure falls in between.
        rows = read_ledger(workspace).flag_erased(rows)
        rows = rows.with_columns(mark=pl.when(~is_kept).then("mark"))
        waiting = scan_parts(store, spool, SPOOLED)
        rows = rows.with_columns(is_again=_came_before(workspace, waiting, rows))
        is_bad = pl.col("dropped").is_in(list(map(str, BAD_ROWS))).fill_null(False)
        # Marks leave with the spool. From then on a request is known by its posts that were kept.
        is_retry = (is_kept.any() & (is_again | ~is_kept).all()).over("caller")
        new = rows.filter(~is_again & ~is_retry).with_columns(pl.when(~is_bad).then("created_at"))
        if new.height:
            writer.publish(SPOOL, spooled(writer, spool, new))
    repeated = first_reason({Reason.DUPLICATE_ID: is_again})
    return rows.with_columns(dropped=pl.coalesce("dropped", repeated))


@retry_on_swap
def _came_before(workspace: Workspace, waiting: pl.LazyFrame, rows: pl.DataFrame) -> pl.Series:
    is_kept = rows["dropped"].is_null()
    posts, source = rows.filter(is_kept), workspace.source(digest(POSTED))
    stored = [waiting.select(_IDENTIFYING)]
    if merged := source.read(HYDRATE, Hydrated):
        near = {*posts.select(week_of()).to_series(), *list(merged.kept)[-_WEEKS_RECALLED:]}
        weeks = near.intersection(merged.kept)
        stored += (scan_files(source.path(merged, week)).select(_IDENTIFYING) for week in weeks)
    earlier = pl.concat(stored).filter(pl.col("id").is_in(posts["id"].implode())).collect()
    together = pl.concat([earlier, posts.select(_IDENTIFYING)])
    repeats = is_repeat(together, workspace.settings.read.timezone).slice(earlier.height)
    found = pl.repeat(False, rows.height, eager=True)
    if not is_kept.all():
        marks = waiting.select("mark").filter(pl.col("mark").is_in(rows["mark"].implode()))
        found = rows["mark"].is_in(marks.collect()["mark"].implode()).fill_null(False)
    return found.scatter(is_kept.arg_true(), repeats)


def _outcome(reasons: Sequence[str | None], details: Iterable[str | None]) -> Added:
    dropped = [
        DroppedPost(index, reason, detail)
        for index, (reason, detail) in enumerate(zip(reasons, details, strict=True))
        if reason
    ]
    return Added.of(len(reasons), dropped)
