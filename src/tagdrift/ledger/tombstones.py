"""Tombstones: keyed hashes of the names of a post or an account, under each of its spellings.

A ledger cannot be hashed again. So a row may be given more names, but never loses one.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.posts import identity

Hashes = NDArray[np.uint64]

NAMING_COLUMNS = ("id", "listed_id", "author", "author_id")

# Before each name, so that a post and an account with the same number stay apart.
POST, ACCOUNT, HANDLE = "post ", "account ", "handle "
LONE_HANDLE = "lone-handle "  # of a row with no stable id: an account's other rows tell theirs

# Of a row's `identity.fields_of`. The first two name a post whose id no platform issued.
_BY_TIME = pl.format("timed {} {}", "second", "id")
_BY_WORDING = pl.format("worded {}\0{}\0{}", "id", "writer", "text")
_BY_CONTENT = pl.format("content {} {}\0{}", "second", "writer", "text")  # under any id
# Of a post stored with no author and no issued id. They match it once its author is found.
_UNSIGNED = pl.format("unsigned {}\0{}", "second", "text")
_UNSIGNED_WITH_ID = pl.format("unsigned-id {} {}\0{}", "second", "id", "text")

_TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_TIMED_ID = r"^(?<id>.+)@(?<time>[0-9-]{10}T[0-9:]{8}Z)(?:~(?<digest>[0-9a-f]+))?$"


@dataclass(frozen=True, eq=False)
class Tombstones:
    key: str
    hashes: Hashes  # sorted and distinct

    @classmethod
    def of(cls, key: str, names: Iterable[pl.Series]) -> Self:
        return cls.of_hashes(key, [_hashed(key, column.drop_nulls().unique()) for column in names])

    @classmethod
    def of_ids(cls, key: str, rows: pl.DataFrame) -> Self:
        """Of the posts in `rows`, as they are stored and as they are listed."""
        columns = rows.select("id", "listed_id")
        return cls.of(key, [POST + identity.plain_ids(ids) for ids in columns])

    @classmethod
    def of_hashes(cls, key: str, hashes: Iterable[Hashes]) -> Self:
        joined = pl.Series(np.concatenate([np.empty(0, np.uint64), *hashes]))
        return cls(key, joined.unique().sort().to_numpy())

    def __len__(self) -> int:
        return len(self.hashes)

    def __or__(self, other: "Tombstones") -> Self:
        return self.of_hashes(self.key, [self.hashes, other.hashes])

    def __and__(self, other: "Tombstones") -> Self:
        return replace(self, hashes=self.hashes[other.contains(self.hashes)])

    def __sub__(self, other: "Tombstones") -> Self:
        return replace(self, hashes=self.hashes[~other.contains(self.hashes)])

    def contains(self, hashes: Hashes) -> NDArray[np.bool_]:
        if not len(self):
            return np.zeros(len(hashes), dtype=bool)
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self) - 1)
        found: NDArray[np.bool_] = self.hashes[places] == hashes
        return found

    def has_names(self, names: pl.Series) -> NDArray[np.bool_]:
        return self.contains(_hashed(self.key, names))

    def matches(self, rows: pl.DataFrame) -> pl.Series:
        """Whether each row has a tombstone, by its `NAMING_COLUMNS` or by its content."""
        is_match = pl.repeat(False, rows.height, eager=True)
        for names in names_in(rows) if len(self) else ():
            distinct = names.drop_nulls().unique()
            if len(found := distinct.filter(self.has_names(distinct))):
                is_match |= names.is_in(found.implode()).fill_null(False)
        return is_match


def hashes_in(key: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Each `hash` that would match a row, with that `row`'s position."""
    frames = (names.to_frame("name").with_row_index("row").drop_nulls() for names in names_in(rows))
    names = pl.concat(frames)
    distinct = names.select(pl.col("name").unique())
    hashes = distinct.with_columns(hash=pl.Series(_hashed(key, distinct["name"])))
    return names.join(hashes, on="name").select("row", "hash")


def names_in(rows: pl.DataFrame) -> Iterator[pl.Series]:
    """Columns of names, a tombstone for any one of which matches its row."""
    absent = {"author", "author_id"}.difference(rows.columns)
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    written = rows.select(pl.col("author").str.to_lowercase(), "author_id")
    authors = identity.plain_authors(rows)
    for spelling in [written] if authors.equals(written) else [written, authors]:
        yield from _author_names(spelling, spelling["author_id"])
        if "id" in rows and rows["id"].str.starts_with("at://").any():
            yield from _record_names(spelling.with_columns(rows["id"]))
    for ids in (rows[column] for column in ("id", "listed_id") if column in rows):
        yield POST + (plain := identity.unlinked(ids))
        if not (bare := identity.unwrapped(ids)).equals(ids):
            yield POST + bare
        if ids.str.contains("/", literal=True).any():  # such an id names its author too
            yield ACCOUNT + plain.str.extract(r"^at://(did:[^/]+)/")
            yield from _author_names(identity.owners_in(ids), authors["author_id"])
    if {"id", "created_at", "text"} <= set(rows.columns):
        fields = identity.fields_of(rows)
        yield from _content_names_in(fields.with_columns(authors["author"]))


def _content_names_in(fields: pl.DataFrame) -> Iterator[pl.Series]:
    is_own, is_signed = ~pl.col("is_issued"), pl.col("writer") != ""
    yield from fields.select(content=_BY_CONTENT, unsigned=pl.when(is_signed).then(_UNSIGNED))
    if not fields["is_issued"].all():
        yield from fields.select(
            time=pl.when(is_own).then(_BY_TIME),
            wording=pl.when(is_own).then(_BY_WORDING),
            unsigned=pl.when(is_own & is_signed).then(_UNSIGNED_WITH_ID),
        )
        # As it was named before the column of its account's id was found.
        handle = pl.when(is_own & (pl.col("author") != pl.col("writer"))).then("author")
        yield from fields.with_columns(writer=handle).select(_BY_WORDING)


def _author_names(authors: pl.DataFrame, stable_ids: pl.Series) -> pl.DataFrame:
    handle = pl.col("author")
    return authors.select(
        account=ACCOUNT + pl.col("author_id"),
        handle=HANDLE + handle,
        lone=pl.when(stable_ids.is_null()).then(LONE_HANDLE + handle),
    )


def _record_names(rows: pl.DataFrame) -> pl.DataFrame:
    """A Bluesky post under its DID and its handle, and under `?` or `*` for the one it lacks."""
    handle, account = pl.col("author"), pl.col("author_id")
    owner, record = (pl.col("id").str.extract(identity.BLUESKY_PARTS, part) for part in (1, 2))
    is_telling = record.str.contains(identity.TIME_KEY)
    lacks_did = account.is_null() & ~owner.str.starts_with("did:")
    owners = {
        "did": account,
        "handle": handle,
        "no_handle": pl.when(is_telling & handle.is_null()).then(pl.lit("?")),
        "no_did": pl.when(is_telling & lacks_did).then(pl.lit("*")),
    }
    return rows.select(
        pl.format(POST + "at://{}/{}", name, record).alias(kind) for kind, name in owners.items()
    )


def post_names(ids: pl.Series) -> list[pl.Series]:
    """The names of the posts of `ids`, which may be timed.

    A Bluesky link by handle or by DID also names the post where only the other is stored.
    """
    timed = untimed(ids).drop_nulls("second")
    issued = timed.filter(identity.is_issued(pl.col("id")))["id"]
    plain = identity.plain_ids(pl.concat([ids, issued]))
    record = pl.col("id").str.extract(r"^at://[^/]+/([^/]+)$")
    lacking = pl.when(pl.col("id").str.starts_with("at://did:")).then(pl.lit("*"))
    by_record = pl.format(POST + "at://{}/{}", lacking.fill_null("?"), record)
    records = plain.to_frame("id").filter(record.str.contains(identity.TIME_KEY))
    return [POST + plain, *records.select(by_record), *timed.select(_BY_TIME)]


def timed_id() -> pl.Expr:
    """A row's id with its time, as in `7@2021-01-05T10:00:00Z`."""
    return pl.format("{}@{}", "id", pl.col("created_at").dt.strftime(_TIME_FORMAT))


def untimed(ids: pl.Series) -> pl.DataFrame:
    """The `id` in each, with the `second` and the `digest` that follow it if it is timed."""
    moment = pl.col("time").str.to_datetime(_TIME_FORMAT, strict=False)
    post_id = pl.when(moment.is_not_null()).then("id").otherwise(ids)
    parts = ids.str.extract_groups(_TIMED_ID).struct.unnest()
    return parts.select(id=post_id, second=moment.dt.epoch("s"), digest="digest")


def wording_names(rows: pl.DataFrame) -> pl.Series:
    """A name for each row that no other post with its id has."""
    name = pl.when("is_issued").then(POST + pl.col("id")).otherwise(_BY_WORDING)
    return identity.fields_of(rows).select(name).to_series()


def own_names(posts: pl.DataFrame, zone: str) -> list[pl.Series]:
    """Names of just these posts, and of no others with their ids. They need a `cleaned` text."""
    timed = identity.fields_of(posts.filter(~identity.is_bare_date(posts["created_at"], zone)))
    wordings = (wording_names(posts.with_columns(text=text)) for text in ("text", "cleaned"))
    return [*timed.select(_BY_TIME), *wordings]


def content_names(posts: pl.DataFrame, zone: str) -> list[pl.Series]:
    """Names that match a source's rows under any id. They need a `cleaned` text too."""
    by_handle = posts.with_columns(author_id=pl.when(pl.col("author").is_null()).then("author_id"))
    copies = pl.concat([posts, by_handle])
    # A day tells little: the text must be whole, with its hashtags, and have an author.
    is_telling = (pl.col("writer") != "") & (copies["text"] != copies["cleaned"])
    is_telling |= ~identity.is_bare_date(copies["created_at"], zone)
    return list(identity.fields_of(copies).filter(is_telling).select(_BY_CONTENT))


def unsigned_names(posts: pl.DataFrame, with_id: bool = False) -> pl.Series:
    """For posts that have no author, names that match their rows under any author."""
    return identity.fields_of(posts).select(_UNSIGNED_WITH_ID if with_id else _UNSIGNED).to_series()


def _hashed(key: str, names: pl.Series) -> Hashes:
    keyed = hashlib.blake2b(key=key.encode(), digest_size=8).copy
    digests = bytearray()
    for name in names.cast(pl.Binary).to_list():
        state = keyed()
        state.update(name)
        digests += state.digest()
    return np.frombuffer(digests, dtype="<u8")
