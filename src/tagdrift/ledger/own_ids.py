"""Which post is meant by an id that no platform issued.

Such an id may be several posts'. `7@2021-01-05T10:00:00Z` names the one of that time, and
`7@2021-01-05T00:00:00Z~1f0c9a52be37` the one that also has a certain text and author.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tagdrift.digests import digest
from tagdrift.errors import UsageError
from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.manifest import CutRows
from tagdrift.ledger.matches import find_matches, matching_posts
from tagdrift.ledger.tombstones import POST, Tombstones, own_names, post_names, timed_id, untimed
from tagdrift.posts.identity import fields_of, is_bare_date, is_issued, is_repeat, plain_ids
from tagdrift.posts.schema import TELLING_START
from tagdrift.storage.manifest import HYDRATE
from tagdrift.storage.workspace import Workspace

_TEXT_DIGITS, _AUTHOR_DIGITS = 8, 4
_SETTLED = "settled "  # before an id that has named one post. It matches no row


class AmbiguousId(UsageError):
    """Its message names no post, since it may reach a log."""

    def __init__(self, place: int, posts: pl.DataFrame) -> None:
        super().__init__(
            f"Id {place + 1} is shared by {posts.height:,} posts. Nothing was erased.",
            "Name the one to erase with its time, as in 7@2021-01-05T10:00:00Z. "
            "`tagdrift erase ID` lists them in that form.",
        )
        name = pl.when(pl.col("timed").is_duplicated()).then("exact").otherwise("timed")
        named = posts.with_columns(timed=timed_id(), exact=exact_ids(posts))
        self.posts = named.select(name, "author", "cleaned")


def exact_ids(posts: pl.DataFrame) -> pl.Series:
    """The fullest form, for posts that have their `cleaned` text."""
    return posts.select(pl.format("{}~{}", timed_id(), _digests(posts))).to_series()


def names_of_ids(workspace: Workspace, ids: pl.Series) -> Iterator[pl.Series]:
    """The names of the one post of each id. An id of no stored post is its own name."""
    given = ids.to_frame("given").with_row_index("place")
    timed = given.hstack(untimed(ids)).drop_nulls("second")
    # An id of one's own may only look timed.
    asked = pl.concat([timed, given.with_columns(id="given")], how="diagonal")
    own = asked.filter(~is_issued(pl.col("id")))
    tombstones = Tombstones.of(workspace.identity.key, [POST + own["id"]])
    stored = matching_posts(workspace, tombstones)
    zone = workspace.settings.read.timezone
    meant = _meant(own, stored, zone)
    yield from own_names(meant, zone)

    # A digest that matched nothing sets the post apart from a stored one of its id and time.
    others = stored.select("id", second=pl.col("created_at").dt.epoch("s"))
    settled = [meant["place"], timed.join(others, on=["id", "second"], how="semi")["place"]]
    unmatched = given.filter(~pl.col("place").is_in(pl.concat(settled).implode()))["given"]
    # A request that is made again must not exclude every later post with its id.
    yield _SETTLED + meant["id"]
    is_repeated = read_ledger(workspace).erased.has_names(_SETTLED + unmatched)
    yield from post_names(unmatched.filter(~is_repeated))
    for cut in _cut_short(workspace, untimed(unmatched)["id"]):
        yield from own_names(cut, zone)


def _meant(asked: pl.DataFrame, stored: pl.DataFrame, zone: str) -> pl.DataFrame:
    """The stored rows of the post that each request names, with the request's `place`."""
    given, own = pl.col("digest"), pl.col("own_digest")
    is_on_time = pl.col("second") == pl.col("created_at").dt.epoch("s")
    has_text = given.str.head(_TEXT_DIGITS) == own.str.head(_TEXT_DIGITS)
    fits = [
        pl.col("second").is_null(),
        given == own,
        is_on_time & (given.is_null() | ~pl.col("is_bare") | has_text),
    ]
    is_bare = is_bare_date(stored["created_at"], zone)
    rows = (
        stored.with_columns(own_digest=_digests(stored), is_bare=is_bare)
        .join(asked, on="id")
        .with_columns(fit=pl.coalesce(pl.when(fit).then(rank) for rank, fit in enumerate(fits)))
        .filter(pl.col("fit") == pl.col("fit").min().over("place"))
        .sort("place", "created_at", "own_digest")
    )
    by_request = rows.with_columns(id=pl.col("place").cast(pl.String), text="cleaned")
    posts = rows.filter(~is_repeat(by_request, zone))
    if len(shared := posts.filter(pl.col("place").is_duplicated())):
        raise AmbiguousId(place := shared["place"][0], shared.filter(place=place))
    return rows


def _digests(posts: pl.DataFrame) -> pl.Series:
    pairs = zip(posts["cleaned"], fields_of(posts)["writer"], strict=True)
    digests = [digest(text)[:_TEXT_DIGITS] + digest(who)[:_AUTHOR_DIGITS] for text, who in pairs]
    return pl.Series(digests, dtype=pl.String)


def _cut_short(workspace: Workspace, ids: pl.Series) -> Iterator[pl.DataFrame]:
    """Rows that ended a half-written file with only the start of one of `ids`."""
    for store in map(workspace.source, workspace.source_keys() if len(ids) else []):
        if not ((recorded := store.read(HYDRATE, CutRows)) and recorded.cut_rows):
            continue
        hashes = np.array(recorded.cut_rows, np.uint64)
        rows = find_matches(workspace, Tombstones(workspace.identity.key, hashes), [store]).rows
        whole, cut = pl.col("whole"), pl.col("id")
        # A row's number is the start of many a platform's id.
        is_like = whole.str.len_chars() <= recorded.longest_id + 1
        is_like |= cut.str.len_chars() >= TELLING_START
        spellings = pl.concat([ids, plain_ids(ids)]).to_frame("whole")
        found = rows.join(spellings, how="cross").filter(whole.str.starts_with(cut), is_like)
        named = found.join(_stored_whole(workspace, found["whole"]), on="whole", how="anti")
        if len(named):
            yield named


def _stored_whole(workspace: Workspace, ids: pl.Series) -> pl.DataFrame:
    """Those of `ids` that are stored whole, and so were not cut."""
    rows = matching_posts(workspace, Tombstones.of(workspace.identity.key, post_names(ids)))
    return ids.filter(plain_ids(ids).is_in(plain_ids(rows["id"]).implode())).to_frame("whole")
