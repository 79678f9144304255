"""Bluesky's post views and feed items, and the events of both versions of Jetstream."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from msgspec import Struct, convert, field

from tagdrift.posts.reasons import Reason
from tagdrift.sources.drafts import Draft

POSTS = "app.bsky.feed.post"
REPOSTS = "app.bsky.feed.repost"
TAG = "app.bsky.richtext.facet#tag"
SIGNED_IN_ONLY = "!no-unauthenticated"


class Feature(Struct):
    type: str = field(default="", name="$type")
    py_type: str = ""
    tag: str | None = None


class Facet(Struct):
    features: list[Feature] = []


class Record(Struct):
    text: str | None = None
    created_at: str | None = field(default=None, name="createdAt")
    python_created_at: str | None = field(default=None, name="created_at")  # the atproto SDK's
    facets: list[Facet] | None = None
    tags: list[str] | None = None

    def draft(self, uri: str, did: str, seen_at: str | None) -> Draft:
        features = (feature for facet in self.facets or () for feature in facet.features)
        inline = [each.tag for each in features if each.tag and TAG in (each.type, each.py_type)]
        # A tag outside the text may have spaces, which no hashtag can.
        tags = ["".join(tag.split()) for tag in (*inline, *(self.tags or ()))]
        claimed = self.created_at or self.python_created_at
        return Draft(uri, _earlier(claimed, seen_at), self.text, None, did, tags)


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

    def draft(self) -> Draft:
        seen_at = self.indexed_at or self.python_indexed_at
        draft = self.record.draft(self.uri, self.author.did, seen_at)
        draft.author = None if self.author.handle == "handle.invalid" else self.author.handle
        if any(label.val == SIGNED_IN_ONLY for label in self.author.labels or ()):
            draft.dropped = Reason.NOT_PUBLIC
        return draft


class Why(Struct):
    type: str = field(default="", name="$type")
    py_type: str = ""
    indexed_at: str | None = field(default=None, name="indexedAt")


class FeedItem(Struct):
    post: PostView
    reason: Why | None = None

    def draft(self) -> Draft:
        if self.reason and (self.reason.type or self.reason.py_type).endswith("#reasonRepost"):
            # It has no id of its own, and must not stand in for the post that it repeats.
            return Draft(time=self.reason.indexed_at, dropped=Reason.REPOST)
        return self.post.draft()


class Commit(Struct, kw_only=True):
    collection: str = ""
    rkey: str = ""
    record: dict[str, object] | None = None

    def draft_of(self, did: str, seen_at: str | None) -> Draft:
        uri = f"at://{did}/{self.collection}/{self.rkey}"
        if self.record and self.collection == POSTS:
            return convert(self.record, Record).draft(uri, did, seen_at)
        if self.record and self.collection == REPOSTS:
            return Draft(uri, seen_at, dropped=Reason.REPOST)
        return Draft(time=seen_at, dropped=Reason.NOT_A_POST)


class EventV1(Struct):
    did: str
    time_us: int
    commit: Commit | None = None

    def draft(self) -> Draft:
        seen_at = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=self.time_us)
        return (self.commit or Commit()).draft_of(self.did, seen_at.isoformat())


class EventV2(Commit, kw_only=True):
    did: str
    time: str | None = None

    def draft(self) -> Draft:
        return self.draft_of(self.did, self.time)
