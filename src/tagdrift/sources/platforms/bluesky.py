"""Bluesky's post look-up: free, and silent about why a post is missing."""

from functools import lru_cache
from typing import Any

from tagdrift.sources.platforms.answers import (
    Answer,
    PlatformError,
    found_or_missing,
    objects_in,
)
from tagdrift.sources.platforms.connection import Connection, Query, Reply
from tagdrift.sources.platforms.options import PlatformOptions

_LONGEST_URI = 300


class BlueskyClient:
    batch_size = 25

    def __init__(self, options: PlatformOptions) -> None:
        self._connection = Connection("Bluesky", options.bluesky.url, options)
        self._did_of = lru_cache(maxsize=1024)(self._resolve)

    def close(self) -> None:
        self._connection.close()

    def look_up(self, ids: list[str]) -> list[Answer]:
        uris = {listed_id: self._with_did(listed_id) for listed_id in ids}
        posts = self._posts([uri for uri in dict.fromkeys(uris.values()) if uri])
        by_uri = {str(post.get("uri")): post for post in posts}
        return [found_or_missing(listed_id, by_uri.get(uri)) for listed_id, uri in uris.items()]

    def _with_did(self, uri: str) -> str:
        """A post's link names its author by handle, and `getPosts` knows only DIDs."""
        if len(uri) > _LONGEST_URI:
            return ""
        author, _, rest = uri.removeprefix("at://").partition("/")
        did = author if author.startswith("did:") else self._did_of(author.lower())
        return f"at://{did}/{rest}" if did else ""

    def _resolve(self, handle: str) -> object:
        return self._get("com.atproto.identity.resolveHandle", {"handle": handle}).field("did")

    def _posts(self, uris: list[str]) -> list[dict[str, Any]]:
        if not uris:
            return []
        reply = self._get("app.bsky.feed.getPosts", {"uris": uris})
        if reply.status == 400 and len(uris) > 1:  # one malformed id fails its whole batch
            return [post for uri in uris for post in self._posts([uri])]
        return objects_in(reply.field("posts"))

    def _get(self, method: str, query: Query) -> Reply:
        reply = self._connection.get(f"xrpc/{method}", query)
        if reply.status not in (200, 400):
            raise PlatformError(
                f"Bluesky answered a look-up with HTTP {reply.status}.",
                "Check `url` under [platforms.bluesky] in tagdrift.toml.",
            )
        return reply
