"""Instagram's posts as its app and its site receive them, and an account's own download."""

from typing import Any

from msgspec import Struct

from tagdrift.posts.reasons import Reason
from tagdrift.sources.cells import from_latin1
from tagdrift.sources.layouts.platform import Layout, Platform, at, text_of
from tagdrift.sources.normalize import NO_OWN_ID, RawPost


class Owner(Struct):
    id: Any = None
    pk: Any = None
    username: str | None = None
    is_private: bool | None = None

    def raw_post_of(self, post_id: object, time: object, caption: object) -> RawPost:
        return RawPost(
            id=text_of(post_id),
            time=text_of(time),
            text=text_of(caption) or "",
            author=self.username,
            author_id=text_of(self.pk or self.id),
            dropped=Reason.NOT_PUBLIC if self.is_private else None,
            rule="instagram",
        )


class Media(Struct):
    """Of the app's API, which Zeeschuimer saves. Threads has the same."""

    taken_at: Any
    id: Any = None
    pk: Any = None
    caption: dict[str, Any] | None = None
    caption_text: str | None = None  # instagrapi's
    user: Owner | None = None

    def raw_post(self) -> RawPost:
        caption = at(self.caption, "text") or self.caption_text
        return (self.user or Owner()).raw_post_of(self.id or self.pk, self.taken_at, caption)


class GraphMedia(Struct):
    """Of the site's GraphQL, which Instaloader saves."""

    id: Any
    edge_media_to_caption: dict[str, Any]
    taken_at_timestamp: Any = None
    date: Any = None
    owner: Owner | None = None

    def raw_post(self) -> RawPost:
        caption = at(self.edge_media_to_caption, "edges", 0, "node", "text")
        time = self.taken_at_timestamp or self.date
        return (self.owner or Owner()).raw_post_of(self.id, time, caption)


class DownloadedMedia(Struct):
    """A post of several pictures has the caption itself, and otherwise its one picture has."""

    title: str = ""
    creation_timestamp: int | None = None
    media: list["DownloadedMedia"] = []

    def raw_post(self) -> RawPost:
        parts = (self, *self.media)
        caption = next((part.title for part in parts if part.title), "")
        time = next((part.creation_timestamp for part in parts if part.creation_timestamp), None)
        return Owner().raw_post_of(NO_OWN_ID, time, from_latin1(caption))


PLATFORM = Platform(
    rule="instagram",
    layouts=(
        Layout(Media, "taken_at user caption", may_be_a_row=True),
        Layout(Media, "taken_at user caption_text", may_be_a_row=True),
        Layout(GraphMedia, "id edge_media_to_caption"),
        Layout(DownloadedMedia, "media", inner=("media", 0, "creation_timestamp")),
        Layout(DownloadedMedia, "uri creation_timestamp title"),
    ),
    post=r"\binstagram\.com/([\w.]+/)?(p|reels?|tv)/|^(\d{18,19}_\d+|3\d{18})$",
    column="^(instagram|short_?code$|owner_username$)",
)
