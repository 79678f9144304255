"""What a table's columns mean by their names. `guessing` settles the rest by their values."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice

from tagdrift.sources.guess import NO_GUESS, Guess
from tagdrift.sources.options import NONE, Columns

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
    "retweeted_tweet retweeted_id retweet_id reblog.id reblog 源微博id",
    "is_original": "是否原创 是否为原创微博",
    "retweet": "retweet",
    "kind": "referenced_tweets referenced_posts tweet_type type relationship",
    "protected": "user.protected author.protected protected",
    "visibility": "visibility who_can_view",
}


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
    guess: Guess = NO_GUESS

    @property
    def fields(self) -> dict[str, str]:
        return dict(self.matches)

    @cached_property
    def missing(self) -> list[str]:
        found = {"id" if field == "url" else field for field, _ in self.matches}
        found |= {"id"} if self.guess.derives_ids else set()
        return [field for field in ("id", "time", "text") if field not in found]


def match_header(names: Iterable[str], columns: Columns, guess: Guess = NO_GUESS) -> Header:
    """The settings come first, then the guess, then the usual names."""
    return _match(tuple(islice(names, MAX_COLUMNS)), columns, guess)


@lru_cache(maxsize=256)  # every JSON object brings its own header
def _match(names: tuple[str, ...], columns: Columns, guess: Guess) -> Header:
    # Of two that are spelt alike the first counts, unless it is a database's own `_id`.
    spelled = {plain(name): name for name in sorted(names, key="_id".__eq__)[::-1]}
    named = {field: name for field, name in guess.columns if not name or name in names}
    named |= named_columns(names, columns)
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
        guess=guess,
    )


def named_columns(names: Sequence[str], columns: Columns) -> dict[str, str]:
    """The fields that the settings decide for this table. An empty name means no column."""
    spelled = {NONE: ""} | {plain(name): name for name in reversed(names)}
    return {
        field: name if name in names else spelled[plain(name)]
        for field, name in columns
        if name and plain(name) in spelled
    }


def is_a_name(cell: str) -> bool:
    """Whether a cell may be shown as a column's name, being no part of a post."""
    is_short = len(cell) <= 50 and len(cell.split()) <= 3
    return is_short and cell.isprintable() and not re.search(r"[#@]\w|//|^\W*\d|\d{5}", cell)
