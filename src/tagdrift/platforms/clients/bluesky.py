"""Bluesky's post look-up: free, and silent about why a post is missing."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from tagdrift.platforms.answers import LookupAnswer, PlatformError, answers_for, is_list_of
from tagdrift.platforms.clients.connection import Connection, Query, Reply
from tagdrift.platforms.options import PlatformOptions

_LONGEST_URI = 300


class BlueskyClient:
    batch_size = 25

    def __init__(
        self, options: PlatformOptions, before_request: Callable[[], None] | None = None
    ) -> None:
        self._connection = Connection("Bluesky", options.bluesky.url, options, before_request)
        self._did_of = lru_cache(maxsize=1024)(self._resolve)

    def close(self) -> None:
        self._connection.close()

    def look_up(self, ids: list[str]) -> list[LookupAnswer]:
        uris = {listed_id: self._with_did(listed_id) for listed_id in ids}
        return answers_for(uris, self._posts([uri for uri in dict.fromkeys(uris.values()) if uri]))

    def _with_did(self, uri: str) -> str:
        """A post's link names its author by handle, and `getPosts` knows only DIDs."""
        if len(uri) > _LONGEST_URI:
            return ""
        author, _, rest = uri.removeprefix("at://").partition("/")
        did = author if author.startswith("did:") else self._did_of(author.lower())
        return f"at://{did}/{rest}" if did else ""

    def _resolve(self, handle: str) -> object:
        return self._get("com.atproto.identity.resolveHandle", {"handle": handle}).field("did")

    def _posts(self, uris: list[str]) -> dict[str, dict[str, Any] | None]:
        """Only the URIs that were answered for, with None for a post that was left out."""
        if not uris:
            return {}
        reply = self._get("app.bsky.feed.getPosts", {"uris": uris})
        if reply.status == 400 and len(uris) > 1:  # one malformed id fails its whole batch
            return {key: post for uri in uris for key, post in self._posts([uri]).items()}
        if reply.status != 200 or not is_list_of(posts := reply.field("posts"), "uri"):
            return {}
        return dict.fromkeys(uris) | {str(post["uri"]): post for post in posts}

    def _get(self, method: str, query: Query) -> Reply:
        reply = self._connection.get(f"xrpc/{method}", query)
        if reply.status not in (200, 400):
            raise PlatformError(
                f"Bluesky answered a look-up with HTTP {reply.status}.",
                "Check `url` under [platforms.bluesky] in tagdrift.toml.",
            )
        return reply
