"""What the notices amount to for each stored post. Streams and re-checks both leave notices."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.matches import pruned_hashes
from tagdrift.ledger.tombstones import ACCOUNT, Tombstones, post_names, timed_id
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.answer_cache import latest_answers
from tagdrift.platforms.answers import MISSING
from tagdrift.platforms.spool import scan_notices
from tagdrift.posts import identity
from tagdrift.posts.schema import POST
from tagdrift.sources.notices import ACTIVE, DELETED, EDITED, NOTICE, WITHHELD
from tagdrift.sources.post_ids import snowflake_time
from tagdrift.storage.tables import scan_files
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

_STORED = pl.Schema({name: POST[name] for name in ("id", "author", "author_id", "created_at")})

_X_ID = r"^[0-9]{1,19}$"
_SNOWFLAKES_BEGAN = datetime(2010, 11, 5, tzinfo=UTC)
_TIME_ZONES = timedelta(days=2)  # a collector may have written its local time

_SAY_NOTHING = [EDITED, "desynchronized", "throttled"]  # the last two are about an account's host
_status = pl.col("status")


def stored_posts(state: WorkspaceState, weeks: Iterable[Week] | None = None) -> pl.LazyFrame:
    """A row for each source that has a post. Hold the lock `sources` to read them."""
    paths = [
        state.workspace.source(key).path(manifest, week)
        for week in (state.weeks if weeks is None else weeks)
        for key, manifest in state.rows(week).items()
    ]
    return scan_files(*paths).select(_STORED.names()) if paths else pl.LazyFrame(schema=_STORED)


def is_from(platform: str) -> pl.Expr:
    post_id, moment = pl.col("id"), pl.col("created_at")
    if platform != "x":
        shape = identity.BLUESKY_ID if platform == "bluesky" else identity.MASTODON_ID
        return post_id.str.contains(shape)
    # Any table may number its rows, and X would call those ids deleted. Its own tell their time.
    is_on_time = (snowflake_time(post_id) - moment).abs() < _TIME_ZONES
    return post_id.str.contains(_X_ID) & is_on_time.fill_null(moment < _SNOWFLAKES_BEGAN)


def post_key() -> pl.Expr:
    """One name for each post: its id, with its time and account if that is no platform's."""
    own = pl.format("{} {}", timed_id(), pl.col("author_id").fill_null(""))
    # Whether a notice with a row's id is about it. X's ids were short until late in 2010.
    is_a_platforms = identity.is_issued(pl.col("id")) | is_from("x")
    return pl.when(is_a_platforms).then("id").otherwise(own).alias("id")


def other_versions(workspace: Workspace, notices: pl.LazyFrame) -> pl.LazyFrame:
    """Each `id` of a post that was edited on X, beside each other `version` of it."""
    histories = [notices.select("versions").drop_nulls()]
    for group in set(workspace.lookup_groups()) - {"bluesky", "mastodon"}:
        answers = latest_answers(workspace, group).filter(pl.col("listed_id") != pl.col("id"))
        listed = answers.group_by("id").agg("listed_id")
        histories.append(listed.select(versions=pl.concat_list("listed_id", "id")))
    return (
        pl.concat(histories)
        .select(id="versions", version="versions")
        .explode("id")
        .explode("version")
        .filter(pl.col("id") != pl.col("version"))
        .filter(pl.all_horizontal(pl.all().str.contains(_X_ID)))
        .unique()
    )


@dataclass(frozen=True)
class Verdicts:
    """Only of stored posts, so that it does not grow with a stream's deletions of other posts."""

    stored: int
    # Those that may not be served: their `post_key` as `id`, the `name` to erase or hide them by,
    # `author_id`, their `own` status and their `account`'s, of which one may be null, and whether
    # they are `to_erase`.
    posts: pl.DataFrame
    cleared: set[str]  # those that a notice says are back
    versions: list[str]  # the other ids of the edited posts to erase

    @property
    def to_erase(self) -> set[str]:
        return set(self.posts.filter("to_erase")["id"])

    @property
    def to_hide(self) -> set[str]:
        return set(self.posts.filter(~pl.col("to_erase"))["id"])

    @property
    def deleted_accounts(self) -> list[str]:
        return self.posts.filter(account=DELETED)["author_id"].unique().to_list()


def verdicts_of(workspace: Workspace, news: pl.DataFrame | None = None) -> Verdicts:
    """With `news`, as it would be if those notices were recorded."""
    with workspace.lock("sources"), workspace.lock("collected"):
        name = pl.when(identity.is_issued(pl.col("id"))).then("id").otherwise(timed_id())
        stored = stored_posts(WorkspaceState(workspace)).with_columns(post_key(), name=name)
        news = NOTICE.to_frame() if news is None else news
        notices = pl.concat([scan_notices(workspace), news.lazy()])
        versions = other_versions(workspace, notices).collect().lazy()
        notices = notices.filter(~_status.is_in(_SAY_NOTHING))
        own = _of_posts(stored, notices, versions, workspace.settings.compliance.missing_days)
        accounts = _of_accounts(stored, notices)
        named = pl.col("id").is_in(own["id"].implode())
        named |= pl.col("author_id").is_in(accounts["author_id"].implode())
        to_erase = pl.col("to_erase").fill_null(False)
        posts = (
            stored.filter(named)
            .sort("author_id", nulls_last=True)
            .unique("id", keep="first")
            .collect(engine="streaming")
            .join(own, on="id", how="left")
            .join(accounts, on="author_id", how="left")
            .with_columns(to_erase=pl.any_horizontal("is_due", pl.col("account") == DELETED))
            .with_columns(pl.col("own", "account").replace(ACTIVE, None))
            .select("id", "name", "author_id", "own", "account", to_erase)
        )
        count = stored.select(pl.col("id").hash().n_unique()).collect(engine="streaming").item()
    is_clear = pl.col("own").is_null() & pl.col("account").is_null()
    erased = versions.join(posts.lazy().filter("to_erase"), on="id", how="semi")
    others = erased.select("version").collect().to_series().to_list()
    return Verdicts(count, posts.filter(~is_clear), set(posts.filter(is_clear)["id"]), others)


def _of_posts(
    stored: pl.LazyFrame, notices: pl.LazyFrame, versions: pl.LazyFrame, missing_days: int
) -> pl.DataFrame:
    notices = notices.select("id", "status", "seen_at").drop_nulls("id")
    deleted = notices.filter(status=DELETED)
    of_edits = deleted.join(versions, on="id").with_columns(id="version").drop("version")
    plain = pl.col("id").map_batches(identity.plain_ids, pl.String, is_elementwise=True)
    of_other_spellings = (
        deleted.select("status", "seen_at", plain=plain)
        .join(stored.select("id", plain=plain), on="plain")
        .select("id", "status", "seen_at")
    )
    is_in_last_run = (_status != MISSING).cum_sum(reverse=True) == 0
    # Days on which the platform answered: one that is down, or not asked, adds none.
    days = pl.col("seen_at").dt.date().filter(is_in_last_run).n_unique()
    return (
        pl.concat([notices, of_edits, of_other_spellings, _of_posts_by_handle(stored, deleted)])
        .join(stored, on="id", how="semi", maintain_order="left")
        .sort("seen_at", maintain_order=True)
        .group_by("id")
        .agg(own=_latest(DELETED, WITHHELD), is_due=days > missing_days)
        .with_columns(pl.col("is_due") | (pl.col("own") == DELETED))
        .collect(engine="streaming")
    )


def _of_posts_by_handle(stored: pl.LazyFrame, deleted: pl.LazyFrame) -> pl.LazyFrame:
    """Jetstream names posts by DID. Where no row gives a handle's DID, the record key decides."""
    owner, record = (pl.col("id").str.extract(identity.BLUESKY_PARTS, part) for part in (1, 2))
    known = stored.filter(pl.col("author_id").str.starts_with("did:"))
    dids = known.select("author", "author_id").unique()
    dids = dids.select(handle=identity.plain_handle(pl.col("author")), handles_did="author_id")
    posts = (
        stored.filter(~owner.str.starts_with("did:"))
        .select("id", "author_id", handle=owner.str.to_lowercase(), record=record)
        .join(dids, on="handle", how="left")
    )
    own_did = pl.when(pl.col("author_id").str.starts_with("did:")).then("author_id")
    is_theirs = pl.coalesce(own_did, "handles_did") == pl.col("did")
    return (
        deleted.select("status", "seen_at", did=owner, record=record)
        .join(posts, on="record")
        .filter(is_theirs.fill_null(pl.col("record").str.contains(identity.TIME_KEY)))
        .select("id", "status", "seen_at")
    )


def _of_accounts(stored: pl.LazyFrame, notices: pl.LazyFrame) -> pl.DataFrame:
    events = notices.filter(pl.col("id").is_null()).select("author_id", "status", "seen_at")
    theirs = stored.join(events, on="author_id", how="semi")
    last_posts = theirs.group_by("author_id").agg(posted_at=pl.col("created_at").max())
    # An account that has posted since is back, though the event that said so was missed.
    # A post's time is its writer's word, so a fast clock must not be enough to undo a deletion.
    margin = pl.duration(hours=pl.when(_status == DELETED).then(12).otherwise(0))
    is_overtaken = (pl.col("posted_at") > pl.col("seen_at") + margin) & (_status != WITHHELD)
    return (
        events.join(last_posts, on="author_id", maintain_order="left")
        .with_columns(status=pl.when(is_overtaken).then(pl.lit(ACTIVE)).otherwise(_status))
        .sort("seen_at", maintain_order=True)
        .group_by("author_id")
        .agg(account=_latest(WITHHELD))
        .collect(engine="streaming")
    )


def _latest(*final: str) -> pl.Expr:
    """The last status, unless there is one of `final`, which nothing undoes."""
    found = (pl.when((_status == status).any()).then(pl.lit(status)) for status in final)
    return pl.coalesce(*found, _status.last())


def deleted_since_pruned(workspace: Workspace) -> Tombstones:
    """Of posts that only a pruned week had. A model or a report may still be made of them."""
    key = workspace.identity.key
    with workspace.lock("sources"), workspace.lock("collected"):
        if not (weeks := [hashes for _, hashes in pruned_hashes(workspace)]):
            return Tombstones.of(key, [])
        deleted = scan_notices(workspace).filter(status=DELETED)
        posts = deleted.select("id").drop_nulls().collect()["id"]
        # An account with stored posts is judged by those: it may have posted since.
        accounts = deleted.filter(pl.col("id").is_null())
        stored = stored_posts(WorkspaceState(workspace))
        accounts = accounts.join(stored, on="author_id", how="anti")
        names = [*post_names(posts), ACCOUNT + accounts.collect()["author_id"]]
    were_stored = Tombstones.of(key, names) & Tombstones.of_hashes(key, weeks)
    return were_stored - read_ledger(workspace).erased
