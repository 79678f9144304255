"""Keyed hashes of what names a post or an account, the same under each of its spellings."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.sources.post_ids import id_in_url

Hashes = NDArray[np.uint64]

NAMING_COLUMNS = ("id", "listed_id", "author", "author_id")

# Before each name, so that a post and an account with the same number stay apart.
POST, ACCOUNT, HANDLE = "post ", "account ", "handle "
LONE_HANDLE = "lone-handle "  # of a row with no stable id: an account's other rows tell theirs

_MASTODON = r"^https?://([^/]+)/(?:@[^/]+|(?:ap/)?users/[^/]+/statuses)/([0-9A-Z]+)$"
_BLUESKY = r"^at://([^/]+)/app\.bsky\.feed\.post/(.+)$"
# Clients make a record's key from the microsecond, so it tells a post whose handle is unknown.
_TIME_KEY = r"^[2-7a-z]{13}$"


@dataclass(frozen=True, eq=False)
class Marks:
    key: str
    hashes: Hashes  # sorted and distinct

    @classmethod
    def of(cls, key: str, names: Iterable[pl.Series]) -> Self:
        return cls.of_hashes(key, [_hashed(key, each.drop_nulls().unique()) for each in names])

    @classmethod
    def of_ids(cls, key: str, rows: pl.DataFrame) -> Self:
        """Of the posts in `rows`, as they are stored and as they are listed."""
        return cls.of(key, [POST + plain_ids(rows[column]) for column in ("id", "listed_id")])

    @classmethod
    def of_hashes(cls, key: str, hashes: Iterable[Hashes]) -> Self:
        joined = pl.Series(np.concatenate([np.empty(0, np.uint64), *hashes]))
        return cls(key, joined.unique().sort().to_numpy())

    def __len__(self) -> int:
        return len(self.hashes)

    def __or__(self, other: "Marks") -> Self:
        return self.of_hashes(self.key, [self.hashes, other.hashes])

    def has(self, hashes: Hashes) -> NDArray[np.bool_]:
        if not len(self):
            return np.zeros(len(hashes), dtype=bool)
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self) - 1)
        found: NDArray[np.bool_] = self.hashes[places] == hashes
        return found

    def name(self, rows: pl.DataFrame) -> pl.Series:
        """Whether each row is marked, by any of the `NAMING_COLUMNS` that it has."""
        is_marked = pl.repeat(False, rows.height, eager=True)
        for names in names_in(rows) if len(self) else ():
            distinct = names.drop_nulls().unique()
            if len(marked := distinct.filter(self.has(_hashed(self.key, distinct)))):
                is_marked |= names.is_in(marked.implode()).fill_null(False)
        return is_marked


def hashes_in(key: str, rows: pl.DataFrame) -> pl.DataFrame:
    """Each `hash` that would mark a row, with that `row`'s position."""
    frames = (names.to_frame("name").with_row_index("row").drop_nulls() for names in names_in(rows))
    names = pl.concat(frames)
    distinct = names.select(pl.col("name").unique())
    hashed = distinct.with_columns(hash=pl.Series(_hashed(key, distinct["name"])))
    return names.join(hashed, on="name").select("row", "hash")


def names_in(rows: pl.DataFrame) -> Iterator[pl.Series]:
    """Columns of names, any one of which marks its row."""
    for column in {"id", "listed_id"}.intersection(rows.columns):
        yield POST + (ids := plain_ids(rows[column]))
        if ids.str.starts_with("at://did:").any():  # such an id names its account too
            yield ACCOUNT + ids.str.extract(r"^at://(did:[^/]+)/")
    absent = {"author", "author_id"}.difference(rows.columns)
    rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    handle, account = pl.col("author").str.to_lowercase(), pl.col("author_id")
    names = [
        ACCOUNT + account,
        HANDLE + handle,
        pl.when(account.is_null()).then(LONE_HANDLE + handle),
    ]
    if "id" in rows and rows["id"].str.starts_with("at://").any():
        record = pl.col("id").str.extract(_BLUESKY, 2)
        is_nameless = handle.is_null() & record.str.contains(_TIME_KEY)
        owners = account, handle, pl.when(is_nameless).then(pl.lit("?"))
        names += [pl.format(POST + "at://{}/{}", owner, record) for owner in owners]
    yield from rows.select(name.alias(str(place)) for place, name in enumerate(names))


def post_names(ids: pl.Series) -> list[pl.Series]:
    """What marks the posts of `ids`. A link by handle also marks the post where none is stored."""
    plain = plain_ids(ids)
    by_handle = plain.filter(plain.str.starts_with("at://") & ~plain.str.starts_with("at://did:"))
    record = by_handle.str.extract(r"/([^/]+)$")
    return [POST + plain, POST + "at://?/" + record.filter(record.str.contains(_TIME_KEY))]


def plain_ids(ids: pl.Series) -> pl.Series:
    """One spelling for an id, its URI and its links."""
    if not ids.str.contains("/", literal=True).any():
        return ids
    given = pl.col("id")
    parts = {"mastodon": _MASTODON, "bluesky": _BLUESKY}
    spelt = (
        pl.format(
            "at://{}/{}" if platform == "bluesky" else "{}/{}",
            given.str.extract(shape, 1).str.to_lowercase(),
            given.str.extract(shape, 2),
        )
        for platform, shape in parts.items()
    )
    linked = ids.to_frame("id").select(id=pl.coalesce(id_in_url(given), given))
    return linked.select(pl.coalesce(*spelt, given)).to_series()


def _hashed(key: str, names: pl.Series) -> Hashes:
    keyed = hashlib.blake2b(key=key.encode(), digest_size=8).copy
    digests = bytearray()
    for name in names.cast(pl.Binary).to_list():
        state = keyed()
        state.update(name)
        digests += state.digest()
    return np.frombuffer(digests, dtype="<u8")
