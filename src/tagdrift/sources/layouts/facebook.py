"""An account's own download from Facebook."""

from typing import Any

from msgspec import Struct

from tagdrift.posts.reasons import Reason
from tagdrift.sources.cells import from_latin1
from tagdrift.sources.layouts.platform import Layout, Platform
from tagdrift.sources.normalize import NO_OWN_ID, RawPost


class Update(Struct):
    post: str = ""


class DownloadedPost(Struct):
    timestamp: int
    data: list[Update] = []

    def raw_post(self) -> RawPost:
        text = next((update.post for update in self.data if update.post), "")
        return RawPost(NO_OWN_ID, str(self.timestamp), from_latin1(text))


class Conversation(Struct):
    """Of Messenger or Instagram, in the same downloads."""

    participants: Any

    def raw_post(self) -> RawPost:
        return RawPost(dropped=Reason.NOT_PUBLIC)


PLATFORM = Platform(
    rule="x",
    layouts=(
        Layout(DownloadedPost, "timestamp data", ("data", 0, "post"), may_be_a_row=True),
        Layout(DownloadedPost, "timestamp data", inner=("data", 0, "update_timestamp")),
        Layout(DownloadedPost, "timestamp attachments", inner=("attachments", 0, "data", 0)),
        Layout(Conversation, "participants messages"),
    ),
    post=r"\bfacebook\.com/.*(\b(posts|permalink|videos|photos|reel)/|fbid=)",
)
