"""Bluesky's post views, feed items and records, and the events of Jetstream and of Tap."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec import Struct, convert, field

from tagdrift.posts.reasons import Reason
from tagdrift.sources.layouts.platform import Layout, Platform
from tagdrift.sources.normalize import RawPost
from tagdrift.sources.notices import ACTIVE, DELETED, Notice

POSTS = "app.bsky.feed.post"
REPOSTS = "app.bsky.feed.repost"
TAG = "app.bsky.richtext.facet#tag"
SIGNED_IN_ONLY = "!no-unauthenticated"


class Typed(Struct):
    type: str = field(default="", name="$type")
    py_type: str = ""


class Feature(Typed):
    tag: str | None = None


class Facet(Struct):
    features: list[Feature] = []


class Record(Struct):
    text: str | None = None
    created_at: str | None = field(default=None, name="createdAt")
    python_created_at: str | None = field(default=None, name="created_at")  # the atproto SDK's
    facets: list[Facet] | None = None
    tags: list[str] | None = None

    def raw_post(self, uri: str, did: str, seen_at: str | None) -> RawPost:
        features = (feature for facet in self.facets or () for feature in facet.features)
        inline = [item.tag for item in features if item.tag and TAG in (item.type, item.py_type)]
        # A tag outside the text may have spaces, which no hashtag can.
        tags = ["".join(tag.split()) for tag in (*inline, *(self.tags or ()))]
        claimed = self.created_at or self.python_created_at
        return RawPost(uri, _earlier(claimed, seen_at), self.text, None, did, tags)


def _earlier(claimed: str | None, seen: str | None) -> str | None:
    """A client may claim any time, but a post is no newer than the network's first sight of it."""
    with suppress(TypeError, ValueError):
        if datetime.fromisoformat(claimed or "") <= datetime.fromisoformat(seen or ""):
            return claimed
    return seen or claimed


class Label(Struct):
    val: str = ""


class Profile(Struct):
    did: str
    handle: str | None = None
    labels: list[Label] | None = None


class PostView(Struct):
    uri: str
    author: Profile
    record: Record
    indexed_at: str | None = field(default=None, name="indexedAt")
    python_indexed_at: str | None = field(default=None, name="indexed_at")

    def raw_post(self) -> RawPost:
        seen_at = self.indexed_at or self.python_indexed_at
        raw = self.record.raw_post(self.uri, self.author.did, seen_at)
        raw.author = None if self.author.handle == "handle.invalid" else self.author.handle
        if any(label.val == SIGNED_IN_ONLY for label in self.author.labels or ()):
            raw.dropped = Reason.NOT_PUBLIC
        return raw


class FeedReason(Typed):
    indexed_at: str | None = field(default=None, name="indexedAt")


class FeedItem(Struct):
    post: PostView
    reason: FeedReason | None = None

    def raw_post(self) -> RawPost:
        if self.reason and (self.reason.type or self.reason.py_type).endswith("#reasonRepost"):
            # It has no id of its own, and must not stand in for the post that it repeats.
            return RawPost(time=self.reason.indexed_at, dropped=Reason.REPOST)
        return self.post.raw_post()


class AccountEvent(Struct):
    active: bool = False
    status: str | None = None

    @property
    def state(self) -> str:
        return ACTIVE if self.active else self.status or "inactive"

    def raw_post_of(self, did: str, seen_at: str | None) -> RawPost:
        return _noticed(self.state, None, did, seen_at)


def _noticed(status: str, uri: str | None, did: str, seen_at: str | None) -> RawPost:
    notice = Notice(status, uri, did)
    with suppress(ValueError):
        notice.seen_at = datetime.fromisoformat(seen_at or "")
    return RawPost(time=seen_at, dropped=Reason.NOT_A_POST, notice=notice)


class Commit(Struct, kw_only=True):
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    record: dict[str, object] | None = None

    def raw_post_of(self, did: str, seen_at: str | None) -> RawPost:
        uri = f"at://{did}/{self.collection}/{self.rkey}"
        if self.record and self.collection == POSTS:
            return convert(self.record, Record).raw_post(uri, did, seen_at)
        if self.record and self.collection == REPOSTS:
            return RawPost(uri, seen_at, dropped=Reason.REPOST)
        if self.operation == "delete" and self.collection == POSTS:
            return _noticed(DELETED, uri, did, seen_at)
        return RawPost(time=seen_at, dropped=Reason.NOT_A_POST)


class EventV1(Struct):
    did: str
    time_us: int
    commit: Commit | None = None
    account: AccountEvent | None = None

    def raw_post(self) -> RawPost:
        seen_at = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=self.time_us)
        return (self.account or self.commit or Commit()).raw_post_of(self.did, seen_at.isoformat())


class EventV2(Commit, kw_only=True):
    did: str
    time: str | None = None
    account: AccountEvent | None = None

    def raw_post(self) -> RawPost:
        return (self.account or self).raw_post_of(self.did, self.time)


class StoredRecord(Struct):
    """As `listRecords` and `getRecord` give it."""

    uri: str
    value: dict[str, object]

    def raw_post(self) -> RawPost:
        did, collection, rkey = self.uri.removeprefix("at://").split("/")
        return Commit(collection=collection, rkey=rkey, record=self.value).raw_post_of(did, None)


class TapRecord(Commit, kw_only=True):
    did: str
    operation: str = field(default="", name="action")


class TapIdentity(Struct):
    did: str
    status: str | None = None


class TapEvent(Struct):
    """Its own `id` only counts the events."""

    record: TapRecord | None = None
    identity: TapIdentity | None = None

    def raw_post(self) -> RawPost:
        if self.record:
            return self.record.raw_post_of(self.record.did, None)
        if self.identity and self.identity.status:
            return _noticed(self.identity.status, None, self.identity.did, None)
        return RawPost(dropped=Reason.NOT_A_POST)


PLATFORM = Platform(
    rule="x",
    layouts=(
        Layout(FeedItem, "post", inner=("post", "record")),
        Layout(PostView, "uri author record"),
        Layout(EventV1, "did time_us"),
        Layout(EventV2, "did seq"),
        Layout(StoredRecord, "uri value", inner=("value", "createdAt")),
        Layout(TapEvent, "type record", inner=("record", "rkey")),
        Layout(TapEvent, "type identity", inner=("identity", "did")),
    ),
    post=r"^at://|\bbsky\.app/profile/.+/post/",
)
