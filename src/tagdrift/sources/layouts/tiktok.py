"""TikTok's videos as its site and its app receive them. Douyin's are the same."""

from typing import Any

from msgspec import Struct, field

from tagdrift.posts.reasons import Reason
from tagdrift.sources.layouts.platform import Layout, Platform, at, text_of
from tagdrift.sources.normalize import RawPost


class WebVideo(Struct, rename="camel"):
    id: Any
    desc: str | None
    create_time: Any
    author: dict[str, Any] | str | None = None
    author_id: Any = None
    private_item: bool | None = None

    def raw_post(self) -> RawPost:
        handle = self.author if isinstance(self.author, str) else at(self.author, "uniqueId")
        is_private = self.private_item or at(self.author, "privateAccount")
        return RawPost(
            id=text_of(self.id),
            time=text_of(self.create_time),
            text=self.desc or "",
            author=text_of(handle),
            author_id=text_of(at(self.author, "id") or self.author_id),
            dropped=Reason.NOT_PUBLIC if is_private else None,
            rule="instagram",
        )


class AppVideo(Struct):
    id: Any = field(name="aweme_id")
    desc: str | None = None
    create_time: Any = None
    author: dict[str, Any] | None = None

    def raw_post(self) -> RawPost:
        handle = at(self.author, "unique_id") or at(self.author, "nickname")
        author = {"uniqueId": handle, "id": at(self.author, "uid")}
        return WebVideo(self.id, self.desc, self.create_time, author).raw_post()


PLATFORM = Platform(
    rule="instagram",
    layouts=(
        Layout(WebVideo, "id desc createTime author", may_be_a_row=True),
        Layout(AppVideo, "aweme_id desc author", may_be_a_row=True),
    ),
    post=r"\b(tiktokv?|douyin)\.com/.*\b(video|photo)/\d|^[67]\d{18}$",
    column="^tiktok|digg_?count|^aweme|^author_meta|^hashtag_names$",
)
