"""Weibo's statuses, from its API, its site or its mobile site."""

import html
from typing import Any

from msgspec import Struct, field

from tagdrift.posts.reasons import Reason
from tagdrift.sources.cells import without_markup
from tagdrift.sources.layouts.platform import Layout, Platform, at, text_of
from tagdrift.sources.normalize import RawPost


class WeiboStatus(Struct):
    mid: Any
    text: str  # HTML, except from the API
    created_at: Any
    user: dict[str, Any] | None
    text_raw: str | None = None
    long_text: dict[str, Any] | None = field(default=None, name="longText")
    retweeted_status: dict[str, Any] | None = None

    def raw_post(self) -> RawPost:
        text = text_of(at(self.long_text, "longTextContent")) or self.text_raw
        return RawPost(
            id=text_of(self.mid),
            time=text_of(self.created_at),
            text=text or html.unescape(without_markup(self.text)),
            author=text_of(at(self.user, "screen_name")),
            author_id=text_of(at(self.user, "id")),
            dropped=Reason.REPOST if self.retweeted_status else None,
            rule="weibo",
        )


PLATFORM = Platform(
    rule="weibo",
    layouts=(Layout(WeiboStatus, "mid text created_at user", may_be_a_row=True),),
    post=r"\bweibo\.(com|cn)/(\d+|status|detail)/\w",
    column="weibo|微博|mblog|^attitudes_count$",
)
