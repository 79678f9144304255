"""Accepting a request, and its receipt. What it names is stored only as keyed hashes."""

import re
import uuid
from collections.abc import Iterable, Iterator
from datetime import datetime
from enum import StrEnum

import polars as pl
from pydantic import BaseModel, Field

from tagdrift.errors import UsageError
from tagdrift.ledger.entries import editing_ledger, read_ledger
from tagdrift.ledger.manifest import Request, ledger_manifest
from tagdrift.ledger.matches import expand_matches, stored_columns
from tagdrift.ledger.own_ids import names_of_ids
from tagdrift.ledger.tombstones import ACCOUNT, HANDLE, LONE_HANDLE, Tombstones
from tagdrift.posts import identity
from tagdrift.sources.post_ids import is_rounded, looks_cut, without_formatting
from tagdrift.storage.manifest import Counts, Manifest
from tagdrift.storage.store import Writer, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

_LONGEST_NAME = 2_000
CUT = "ends in zeros where a stored id has digits, as when a spreadsheet rounded it."


class ErasureOutcome(StrEnum):
    QUEUED = "queued"
    ERASED = "erased"
    NOTHING_MATCHED = "nothing_matched"
    INCOMPLETE = "incomplete"


class Receipt(BaseModel, frozen=True):
    request: str = Field(description="The request's id.")
    origin: str = Field(description="What made the request, such as `api`.")
    outcome: ErasureOutcome = Field(description="`queued` until the posts are off the disk.")
    queued_at: datetime = Field(description="From when the posts were no longer served.")
    finished_at: datetime | None = Field(None, description="When the work ended.")
    posts: int = Field(0, description="How many posts were found.")
    weeks: list[Week] = Field([], description="The weeks that held them, pruned ones too.")
    stores: Counts = Field(
        {}, description="The rows, vectors and index entries that each store lost."
    )
    encoded: int = Field(
        0, description="Posts that the erasure let back in, or that had no vector yet."
    )
    removed: list[str] = Field([], description="What had been fitted on them.")
    kept: list[str] = Field([], description="What still draws on them, and why.")
    verified: bool = Field(False, description="Whether a second pass found none of them.")
    files_checked: int = Field(0, description="How many files that pass read.")
    outside_reach: list[str] = Field(
        [], description="Where copies may remain that tagdrift cannot erase."
    )
    to_complete: str | None = Field(None, description="The command to run, if it is incomplete.")

    @property
    def removed_kinds(self) -> list[str]:
        """Such as `linear`, `trends` and `studies`."""
        return sorted(set(map(_kind_of, self.removed)))

    @property
    def summary(self) -> str:
        return f"Erasure {self.outcome}: {self.posts:,} posts."


def _kind_of(place: str) -> str:
    """A place is a model's whole store, or one result in a store."""
    folder, store, *result = place.split("/")
    if not result:
        return store.partition("-")[0]
    return result[0].partition(".")[0] if re.fullmatch(r"\d{4}-W\d\d", store) else folder


class _StoredReceipt(Manifest, frozen=True):
    receipt: Receipt


def save_receipt(workspace: Workspace, receipt: Receipt) -> None:
    """It has no file, and one writer: so no lock, and no sweep of thousands of others."""
    stored = _StoredReceipt(fingerprint=receipt.request, receipt=receipt)
    Writer(workspace.receipts()).publish(receipt.request, stored)


class AmbiguousHandle(UsageError):
    """Its message names no account, since it may reach a log."""

    def __init__(self, accounts: list[str]) -> None:
        super().__init__(
            f"That handle has belonged to {len(accounts)} accounts. Nothing was erased.",
            "Name the one to erase by its stable id.",
        )
        self.accounts = accounts


def queue(
    workspace: Workspace,
    ids: Iterable[str] = (),
    authors: Iterable[str] = (),
    origin: str = "command",
    *,
    allow_costly: bool = False,
    lazily: bool = False,
) -> str:
    """Stops the posts being served or read again, and returns the request for `carry_out`."""
    tombstones = tombstones_for(workspace, ids, authors)
    request = Request(origin=origin, allow_costly=allow_costly, lazily=lazily)
    return queue_tombstones(workspace, tombstones, request)


def queue_tombstones(workspace: Workspace, tombstones: Tombstones, request: Request) -> str:
    name = uuid.uuid4().hex
    with editing_ledger(workspace) as edit:
        edit.erase(tombstones, name)
        edit.manifest.pending[name] = request
    return name


def queue_other_versions(workspace: Workspace, notices: pl.DataFrame) -> None:
    """For edited posts that have just arrived, and are erased under another of their ids."""
    erased = read_ledger(workspace).erased
    pairs = notices.select("id", listed_id="versions").explode("listed_id").drop_nulls()
    pairs = pairs.filter(pl.col("id").is_in(pairs["id"].filter(erased.matches(pairs)).implode()))
    if not erased.contains((tombstones := Tombstones.of_ids(erased.key, pairs)).hashes).all():
        queue_tombstones(workspace, tombstones, Request(origin="edit"))


def receipt(workspace: Workspace, request: str) -> Receipt | None:
    if pending := ledger_manifest(workspace).pending.get(request):
        facts = pending.model_dump(include={"origin", "queued_at"})
        return Receipt(request=request, outcome=ErasureOutcome.QUEUED, **facts)
    is_request = re.fullmatch("[0-9a-f]{32}", request)
    stored = is_request and workspace.receipts().read(request, _StoredReceipt)
    return stored.receipt if stored else None


def tombstones_for(workspace: Workspace, ids: Iterable[str], authors: Iterable[str]) -> Tombstones:
    posts, accounts = _validated(ids, "Id"), _validated(authors, "Author")
    if posts.is_empty() and accounts.is_empty():
        raise UsageError("No post or author is named.", "Give an id, a link or an author.")
    if len(places := _is_profile(posts).arg_true()):
        raise UsageError(f"Id {places[0] + 1} is a profile's link.", "Give it as an author.")
    if (place := first_cut(workspace, posts)) is not None:
        raise UsageError(f"Id {place + 1} {CUT}", "Nothing was erased. Copy it from the original.")
    tombstones = Tombstones.of(workspace.identity.key, _names(workspace, posts, accounts))
    # The post may be stored under another id: a later edit's, or its home server's.
    aliases = [*map(workspace.lookups, workspace.lookup_groups()), workspace.collected()]
    return expand_matches(workspace, tombstones, aliases).tombstones if len(posts) else tombstones


@retry_on_swap
def _names(workspace: Workspace, posts: pl.Series, accounts: pl.Series) -> list[pl.Series]:
    return [*names_of_ids(workspace, posts), *_authors(workspace, accounts)]


def _validated(values: Iterable[str], what: str) -> pl.Series:
    names = without_formatting(pl.Series(list(values), dtype=pl.String).str.strip_chars())
    name = pl.col("name")
    problems = {
        "is empty": name.fill_null("") == "",
        f"is over {_LONGEST_NAME:,} characters": name.str.len_chars() > _LONGEST_NAME,
        "was rounded, as by a spreadsheet": is_rounded(name),
    }
    for problem, holds in problems.items():
        if len(places := names.to_frame("name").select(holds).to_series().arg_true()):
            cause = f"{what} {places[0] + 1} {problem}. Nothing was erased."
            raise UsageError(cause, "Copy it from the original, as text.")
    return names


def first_cut(workspace: Workspace, ids: pl.Series) -> int | None:
    """The place of an id that is not stored, and is a stored one with its last digits zeroed."""
    post_id = pl.col("id")
    cut = ids.to_frame("id").with_row_index("place").filter(looks_cut(post_id))
    if cut.is_empty():
        return None
    numbers = stored_columns(workspace.record_stores(), "id")
    lead = post_id.str.head(15).cast(pl.Int64, strict=False).alias("lead")
    leads = pl.concat([cut.select(lead), cut.select(lead - 1)]).to_series()  # cut, or rounded up
    near = numbers.with_columns(lead).filter(pl.col("lead").is_in(leads.implode())).collect()
    is_near = lead.is_in(near["lead"].implode()) | (lead - 1).is_in(near["lead"].implode())
    places = cut.filter(is_near & ~post_id.is_in(near["id"].implode()))["place"]
    return places[0] if len(places) else None


def _is_profile(links: pl.Series) -> pl.Series:
    link = pl.col("link")
    is_profile = link.str.contains(identity.ANY_PROFILE) & identity.id_in_url(link).is_null()
    return links.to_frame("link").select(is_profile).to_series()


def _authors(workspace: Workspace, given: pl.Series) -> Iterator[pl.Series]:
    """A known account is named by its stable id, which spares whoever takes its handle later."""
    if given.is_empty():
        return
    known = _known_accounts(workspace)
    name, stable_ids = pl.col("given"), known["author_id"].implode()
    is_stable = name.is_in(known["written"].implode()) | name.str.contains(identity.ACCOUNT_LINK)
    plain = pl.when(is_stable).then(identity.plain_account(name)).otherwise(name)
    handle = identity.plain_handle(plain).str.normalize("NFC")
    named = given.to_frame("given").select(given=plain, handle=handle)
    known = known.drop("written").unique()
    is_id = name.is_in(stable_ids)
    by_handle = named.filter(~is_id).join(known, on="handle")
    for _, accounts in by_handle.unique(["handle", "author_id"]).group_by("handle"):
        if accounts.height > 1:
            raise AmbiguousHandle(sorted(accounts["author_id"]))
    accounts_named = pl.concat([named.filter(is_id)["given"], by_handle["author_id"]])
    unshared = known.filter(pl.col("handle").is_unique())
    is_named = pl.col("author_id").is_in(accounts_named.implode())
    unknown = named.filter(~is_id).join(known, on="handle", how="anti")
    yield ACCOUNT + accounts_named
    yield LONE_HANDLE + unshared.filter(is_named)["handle"]
    yield ACCOUNT + unknown["given"]
    yield HANDLE + unknown["handle"]


def _known_accounts(workspace: Workspace) -> pl.DataFrame:
    """Each plain `handle` and `author_id` that go together, with the id as it is `written`."""
    stored = stored_columns(workspace.stores(), "author", "author_id")
    pairs = stored.unique().collect(engine="streaming")
    accounts = identity.plain_authors(pairs).with_columns(written=pairs["author_id"])
    return accounts.rename({"author": "handle"}).drop_nulls("author_id")
