"""What the columns of a table mean, whether it came as CSV, Parquet or JSON objects."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

import polars as pl

from tagdrift.posts.identity import id_in_url
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import first_reason
from tagdrift.sources.cells import as_posted, hashtag_list, present, text_in, value_in
from tagdrift.sources.options import Columns
from tagdrift.sources.post_ids import snowflake_time

REQUIRED = ("id", "time", "text")
MAX_COLUMNS = 2_000  # later ones are passed over

# Best first. Letter case, spaces and punctuation do not count, so `user.id` is `user_id`.
USUAL_NAMES = {
    "id": "id_str tweet_id_str tweet_id status_id post_id uri id tweet_ids post_ids ids "
    "toot_id message_id tid",
    "time": "created_at tweet_created_at post_created_at created timestamp datetime posted_at "
    "published_at published created_time created_date creation_date tweet_time tweet_date "
    "post_date post_time date_created date_posted date time posted ts "
    "record.created_at",
    "text": "full_text raw_content text tweet_text post_text tweet content tweet_content "
    "post_content body message post caption tweets record.text",
    "author": "screen_name user.screen_name username author.username user.username "
    "author.screen_name author.handle user.handle handle account.acct author user account "
    "from_user from_user_name author_name",
    "author_id": "author_id user.id_str user_id author.did account_id from_user_id_str "
    "from_user_id",
    "hashtags": "hashtags entities.hashtags hashtag tags",
    "url": "status_url tweet_url post_url permalink link url tweet_link post_link",
    "clock": "time",
    "long_text": "extended_tweet.full_text note_tweet.text note_post.text "
    "extended_tweet note_tweet note_post",
    "long_hashtags": "extended_tweet.entities.hashtags note_tweet.entities.hashtags "
    "note_post.entities.hashtags",
    "is_repost": "is_retweet is_repost is_reblog is_rt",
    "repost_of": "referenced_tweets.retweeted.id retweet_status_id retweeted_status.id_str "
    "retweeted_status.id retweeted_status_id retweeted_status retweeted_tweet.id "
    "retweeted_tweet retweeted_id retweet_id reblog.id reblog",
    "retweet": "retweet",
    "kind": "referenced_tweets referenced_posts tweet_type type",
    "protected": "user.protected author.protected protected",
    "visibility": "visibility",
}

# Spreadsheets write truth values in their own language.
_TRUE = r"(?i)^(true|t|yes|y|wahr|vrai|verdadero|verdadeiro|vero|waar|prawda|истина)$"
_REPOST_KIND = r"""(?i)(^|\btype["']?\s*[:=]\s*["']?)(retweet|repost)(ed)?\b"""
_HANDLES = "screen_name|username|handle"
_ONE_OR_ZERO = {"1": "true", "1.0": "true", "0": "false", "0.0": "false"}


def plain(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\W_]+", "", folded).removesuffix("utc") or folded


_USUAL = {field: [plain(name) for name in names.split()] for field, names in USUAL_NAMES.items()}


@dataclass(frozen=True)
class Header:
    """The column of each field that a table has, and which collector's habits it shows."""

    matches: tuple[tuple[str, str], ...]
    is_twint: bool = False
    is_twarc_csv: bool = False
    is_rtweet: bool = False

    @property
    def fields(self) -> dict[str, str]:
        return dict(self.matches)

    @cached_property
    def missing(self) -> list[str]:
        found = {"id" if field == "url" else field for field, _ in self.matches}
        return [field for field in REQUIRED if field not in found]


def match_header(names: Iterable[str], columns: Columns) -> Header:
    return _match(tuple(islice(names, MAX_COLUMNS)), columns)


@lru_cache(maxsize=256)  # every JSON object brings its own header
def _match(names: tuple[str, ...], columns: Columns) -> Header:
    spelled = {plain(name): name for name in reversed(names)}
    named = {
        field: name if name in names else spelled[plain(name)]
        for field, name in columns
        if name and plain(name) in spelled
    }
    free = {key: name for key, name in spelled.items() if name not in named.values()}
    usual = {
        field: next((free[key] for key in keys if key in free), "")
        for field, keys in _USUAL.items()
        if field.removeprefix("long_") not in named
    }
    return Header(
        tuple((field, name) for field, name in (usual | named).items() if name),
        is_twint={"tweet", "timezone", "date", "time", "username"} <= spelled.keys(),
        is_twarc_csv=bool({"twarcversion", "referencedtweetsretweetedid"} & spelled.keys()),
        is_rtweet="statusid" in spelled,
    )


def is_a_name(cell: str) -> bool:
    """Whether a cell may be shown as a column's name, being no part of a post."""
    is_short = len(cell) <= 50 and len(cell.split()) <= 3
    return is_short and cell.isprintable() and not re.search(r"\d{4}|[#@]\w|//", cell)


def listed(names: Iterable[str], most: int = 15) -> str:
    shown = [name.strip() for name in names if name.strip() and is_a_name(name)]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")


def from_table(table: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Raw posts from a frame with a column for each field of `header`, `line` and `dropped`."""

    def cell(field: str) -> pl.Expr:
        return present(pl.col(field)) if field in table else pl.lit(None, pl.String)

    def is_true(field: str) -> pl.Expr:
        return cell(field).replace(_ONE_OR_ZERO).str.contains(_TRUE)

    written = (field for field in ("text", "long_text", "hashtags") if field in table)
    table = table.with_columns(as_posted(table[field]) for field in written)
    if "long_text" in table:
        table = table.with_columns(text_in(table["long_text"]))
    user = cell("author")
    author = pl.when(user.str.starts_with("{")).then(value_in(user, _HANDLES)).otherwise(user)
    post_id, time = cell("id" if "id" in table else "url"), cell("time")
    author_id = pl.coalesce(cell("author_id"), value_in(user, "id|id_str|did"))
    written_text = pl.when(pl.col("text").str.contains(r"\S")).then("text")
    text = written_text if "text" in table else cell("text")
    tags = pl.when(cell("long_text").is_null()).then(cell("hashtags"))
    if table.schema.get("time", pl.String) != pl.String:
        time = pl.col("time")
    elif "clock" in table:
        day = time.str.replace(r"[ T]0?0:00(:00(\.0+)?)?$", "")  # a date saved as a time
        is_split = cell("clock").str.contains(r"^\d\d?:\d\d") & ~day.str.contains(":")
        time = pl.when(is_split).then(day + " " + cell("clock")).otherwise(time)
    if header.is_twint:  # its times are the collector's, in a zone that it names ambiguously
        issued = snowflake_time(pl.coalesce(id_in_url(cell("url")), post_id))
        time = pl.coalesce(issued.dt.to_string("%+"), time.cast(pl.String))
    if header.is_twarc_csv:
        text = text.str.replace_all(r"\n", "\n", literal=True)
    if header.is_rtweet:
        post_id, author_id = (id_.str.replace(r"^x(\d+)$", "$1") for id_ in (post_id, author_id))

    is_repost = (
        is_true("is_repost")
        | cell("retweet").str.contains(_TRUE)  # elsewhere than in twint, a count
        | cell("repost_of").str.contains(r"(?i)^(0|-1|false|x?NA)$").not_()
        | cell("kind").str.contains(_REPOST_KIND)
    )
    is_hidden = cell("visibility").str.contains(r"(?i)^(unlisted|private|direct|followers)")
    is_hidden |= value_in(user, "protected").str.contains(_TRUE)
    reasons = {
        Reason.NOT_A_POST: cell("kind").str.contains(r"^snscrape\..*(Ref|Tombstone|User)$"),
        Reason.NOT_PUBLIC: is_true("protected") | is_hidden,
        Reason.REPOST: is_repost | text.str.contains(r"^\s*RT @"),
    }
    raw_posts = table.lazy().select(
        "line",
        id=post_id,
        url=cell("url"),
        time=time,
        text=pl.coalesce(cell("long_text"), text),
        author=author,
        author_id=author_id,
        tags=pl.coalesce(cell("long_hashtags"), tags),
        escaped=pl.lit(True),
        dropped=pl.coalesce("dropped", first_reason(reasons)),
    )
    frame = raw_posts.collect()
    return frame.with_columns(tags=hashtag_list(frame["tags"]))
