"""From raw posts, as a format gives them, to rows: their ids, times, text and hashtags."""

import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import starmap

import msgspec
import polars as pl

from tagdrift.posts.hashtags import composed, with_keys
from tagdrift.posts.identity import id_in_url
from tagdrift.posts.notations import as_stored, hashtags_by
from tagdrift.posts.reasons import Reason
from tagdrift.posts.rules import HashtagRule
from tagdrift.posts.schema import MAY_BE_CUT, ROW, first_reason
from tagdrift.sources.cells import unescaped, well_formed
from tagdrift.sources.dates import EARLIEST, to_utc
from tagdrift.sources.lists import checked
from tagdrift.sources.notices import Notice, as_cell
from tagdrift.sources.post_ids import derived_ids, is_rounded, looks_cut, without_formatting
from tagdrift.sources.streams import Stream

CLOCK_SKEW = timedelta(minutes=5)
BATCH_ROWS = 50_000
BATCH_CHARACTERS = 32 << 20
NO_OWN_ID = "(derived)"  # in place of the id of a post whose source gives none
_BETWEEN_TAGS = "\x1f"

log = logging.getLogger(__name__)


class RawPost(msgspec.Struct, gc=False):
    """A post as its layout gives it. Tables make the same columns without this class."""

    id: str | None = None
    time: str | None = None
    text: str | None = None
    author: str | None = None
    author_id: str | None = None
    tags: Sequence[str] = ()
    escaped: bool = False  # whether the text still has its HTML entities
    dropped: Reason | None = None
    notice: Notice | None = None
    rule: HashtagRule = "x"


def text_column(values: Sequence[str | None]) -> pl.Series:
    try:
        return pl.Series(values, dtype=pl.String)
    except UnicodeEncodeError:
        return pl.Series([value and well_formed(value) for value in values], dtype=pl.String)


def raw_frame(raw_posts: Sequence[RawPost], lines: Sequence[int]) -> pl.DataFrame:
    texts = ("id", "time", "text", "author", "author_id", "dropped", "rule")
    # Polars takes one string and splits it many times faster than it takes a list.
    joined = pl.lit(text_column([_BETWEEN_TAGS.join(raw.tags) for raw in raw_posts]))
    whole = joined.str.extract_all(r"[^\s\x1f](?:[^\x1f]*[^\s\x1f])?")
    may_have_spaces = pl.col("rule").is_in(["labels", "weibo"])
    tags = pl.when(may_have_spaces).then(whole).otherwise(joined.str.extract_all(r"[^\s#\x1f]+"))
    columns = {name: text_column([getattr(raw, name) for raw in raw_posts]) for name in texts}
    return pl.DataFrame(columns).with_columns(
        line=pl.Series(lines, dtype=pl.Int64),
        url=pl.lit(None, pl.String),
        tags=tags,
        notice=text_column([as_cell(raw.notice) for raw in raw_posts]),
        escaped=pl.Series([raw.escaped for raw in raw_posts], dtype=pl.Boolean),
        is_list_checked=False,
    )


def with_ids(raw_posts: pl.DataFrame) -> pl.DataFrame:
    """With ids as their platform writes them, restored from the post's URL if need be."""
    post_id, linked = pl.col("id"), id_in_url(pl.col("url"))
    raw_posts = raw_posts.with_columns(
        id=without_formatting(raw_posts["id"]),
        author=without_formatting(raw_posts["author"].str.strip_prefix("@")),
        author_id=without_formatting(raw_posts["author_id"]),
    )
    # A Mastodon post's id is a URL, and stays as it is.
    from_url = pl.when(~post_id.str.contains("/users/", literal=True)).then(id_in_url(post_id))
    is_same_post = linked.str.head(14) == post_id.str.head(14)
    is_spoilt = post_id.is_null() | is_rounded(post_id) | (looks_cut(post_id) & is_same_post)
    return raw_posts.with_columns(
        *(pl.when(~is_rounded(pl.col(name))).then(name) for name in ("author", "author_id")),
        id=pl.coalesce(pl.when(is_spoilt).then(linked), from_url, post_id),
    )


def check_ids(raw_posts: pl.DataFrame, stream: Stream, round_ids: bool) -> None:
    """Refuses ids that lost digits, since different posts would pass for one."""
    remedy = "Export it again from the original, opening the id column as text."
    if "text" in raw_posts and raw_posts["text"].count():
        remedy += ' Or do without its ids, by `read.columns.id = "none"`.'
    is_sound = raw_posts["dropped"].ne_missing(Reason.MALFORMED.value)
    sound = raw_posts.select("id", "line").filter(is_sound)
    if not (rounded := sound.filter(is_rounded(pl.col("id")))).is_empty():
        raise stream.error("has an id that a spreadsheet rounded.", remedy, rounded["line"][0])
    long = sound.filter(pl.col("id").str.contains(r"^[0-9]{18,}$"))
    if round_ids or len(long) < 2:
        return
    if len(cut := long.filter(looks_cut(pl.col("id")))) > len(long) / 2:
        cause = "has the first of many ids that end in zeros, as when a spreadsheet rounded them."
        remedy += " If they are right, set `read.round_ids = true`."
        raise stream.error(cause, remedy, cut["line"][0])
    if long["id"].str.ends_with("00").sum() > max(5, len(long) / 2):
        log.warning("Most ids in %s end in 00, so they may have been rounded.", stream.name)


def to_rows(raw_posts: pl.DataFrame, zone: str, is_day_first: Callable[[], bool]) -> pl.DataFrame:
    """`ROW`s. Those that are dropped hold only an id, a time, a line and the reason."""
    moment, text = pl.col("created_at"), pl.col("text")
    rows = raw_posts.with_columns(created_at=to_utc(raw_posts["time"], zone, is_day_first))
    if (rows["id"] == NO_OWN_ID).any():
        rows = _with_derived_ids(rows, zone, is_day_first)
    problems = {
        Reason.NO_ID: pl.col("id").fill_null("") == "",
        Reason.BAD_DATE: moment.is_null() | (moment < EARLIEST),
        Reason.FUTURE_DATE: moment > datetime.now(UTC) + CLOCK_SKEW,
        Reason.NO_TEXT: text.is_null(),
    }
    is_misdated = problems[Reason.BAD_DATE] | problems[Reason.FUTURE_DATE]
    rows = rows.with_row_index().with_columns(
        dropped=pl.coalesce("dropped", first_reason(problems)),
        created_at=pl.when(~is_misdated).then(moment),
    )
    may_have_tags = text.str.contains("[#\uff03]") | (pl.col("tags").list.len() > 0)
    tagged = rows.filter(pl.col("dropped").is_null() & may_have_tags)
    rules = tagged["rule"].unique().to_list() or ["x"]
    posts = pl.concat(_posts(tagged.filter(rule=rule), rule) for rule in rules)
    no_hashtag = first_reason({Reason.NO_HASHTAG: text.is_null()})
    optional = [MAY_BE_CUT] if MAY_BE_CUT in raw_posts else []
    return (
        rows.select("index", "id", "created_at", "line", "dropped", *optional)
        .join(posts, on="index", how="left", maintain_order="left")
        .with_columns(dropped=pl.coalesce("dropped", no_hashtag))
        .select(*ROW.names(), *optional)
    )


def _with_derived_ids(
    rows: pl.DataFrame, zone: str, is_day_first: Callable[[], bool]
) -> pl.DataFrame:
    """From the time on the author's clock, so that correcting the zone changes no id."""
    clock = rows["created_at"] if zone == "UTC" else to_utc(rows["time"], "UTC", is_day_first)
    parts = rows.select(
        time=pl.coalesce(clock, "created_at"),
        author=pl.coalesce("author", "author_id"),
        text=_as_written(rows),
    )
    own = pl.when(pl.col("id").ne_missing(NO_OWN_ID)).then("id")
    return rows.with_columns(id=own.otherwise(derived_ids(parts)))


def _as_written(rows: pl.DataFrame) -> pl.Series:
    text = pl.col("text")
    read = rows.select(text=pl.when("escaped").then(unescaped(rows["text"])).otherwise(text))
    tidied = composed(text).str.replace_all(r"\r\n?", "\n").str.strip_chars()
    return read.lazy().select(tidied.alias("text")).collect().to_series()


def _posts(rows: pl.DataFrame, rule: HashtagRule) -> pl.DataFrame:
    text, found, given = pl.col("text"), pl.col("found"), pl.col("tags")
    lower = pl.element().str.to_lowercase()
    # Some platforms list hashtags in lower case, while the text has them as they were written.
    agree = found.list.eval(lower).list.sort() == given.list.eval(lower).list.sort()
    differs = (given.list.len() > 0) & ~agree
    has_lists = (rows["tags"].list.len() > 0).any()
    posts = (
        rows.lazy()
        .with_columns(
            pl.col("author").str.normalize("NFC"),
            given.list.eval(pl.element().str.normalize("NFC")),
            text=_as_written(rows),
        )
        .with_columns(found=hashtags_by(rule, text))
        .with_columns(differs=differs.fill_null(False) if has_lists else False)
        .with_columns(spellings=pl.when("differs").then(given).otherwise(found))
        .collect()
    )
    if (is_doubtful := posts["differs"] & posts["is_list_checked"]).any():
        doubtful = posts.filter(is_doubtful)
        mended = list(starmap(checked, doubtful.select("text", "found", "tags").iter_rows()))
        spellings = pl.Series(mended, dtype=pl.List(pl.String))
        posts = pl.concat([posts.filter(~is_doubtful), doubtful.with_columns(spellings=spellings)])
    posts = posts.filter(pl.col("spellings").list.len() > 0)
    kept = posts.select("index", "author", "author_id", as_stored(rule, text), "spellings")
    return with_keys(kept)
