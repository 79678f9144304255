"""Posts of X's API, versions 1.1 and 2. The personal archive holds version 1.1 posts."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, convert

from tagdrift.posts.reasons import Reason
from tagdrift.sources.layouts.platform import Layout, Platform, at, text_of
from tagdrift.sources.normalize import RawPost
from tagdrift.sources.notices import ACTIVE, DELETED, EDITED, WITHHELD, Notice
from tagdrift.sources.post_ids import snowflake_milliseconds

# The messages of X's streams. An account that it calls deleted may still be brought back.
STATUS_OF = {
    "delete": DELETED,
    "status_withheld": WITHHELD,
    "user_withheld": WITHHELD,
    "user_delete": "deactivated",
    "user_protect": "protected",
    "user_suspend": "suspended",
    **dict.fromkeys(["user_undelete", "user_unprotect", "user_unsuspend"], ACTIVE),
}


class Hashtag(Struct, gc=False):
    text: str | None = None
    tag: str | None = None


class Entities(Struct, gc=False):
    hashtags: list[Hashtag | str] | None = None


class Body(Struct, kw_only=True, gc=False):
    """A text and its hashtags: a post's own, or those of its long form."""

    text: str | None = None
    full_text: str | None = None
    entities: Entities | None = None

    @property
    def tags(self) -> list[str]:
        tags = (self.entities and self.entities.hashtags) or ()
        return [tag if isinstance(tag, str) else tag.text or tag.tag or "" for tag in tags]


class User(Struct, gc=False):
    id: Any = None
    id_str: str | int | None = None
    screen_name: str | None = None
    username: str | None = None
    protected: bool | None = None


class Present(Struct, gc=False):
    """An object of which it only matters that it is there."""


class Original(Struct, gc=False):
    """The post that another repeats. rtweet writes an empty one where there is none."""

    id: Any = None
    id_str: Any = None


class Reference(Struct, gc=False):
    type: str = ""


class EditHistory(Struct, gc=False):
    edit_tweet_ids: Any = None


class Subject(Struct, gc=False):
    """The post or account that a message is about."""

    id: str | int | None = None
    id_str: str | None = None
    user_id: str | int | None = None
    user_id_str: str | None = None


class Message(Subject, gc=False):
    status: Subject | None = None
    tweet: Subject | None = None
    timestamp_ms: int | None = None


def notice_in(line: dict[str, Any]) -> Notice | None:
    for kind in STATUS_OF.keys() & line.keys():
        with suppress(ValueError, OverflowError, OSError):
            message = convert(line[kind], Message, strict=False)
            # A `delete` may also be of a like or of a direct message.
            subject = message.status or message.tweet if kind == "delete" else message
            if subject and (named := text_of(subject.id_str or subject.id)):
                sent = message.timestamp_ms
                seen_at = datetime.fromtimestamp(sent / 1000, UTC) if sent else None
                if kind.startswith("user_"):
                    return Notice(STATUS_OF[kind], None, named, seen_at)
                author = text_of(subject.user_id_str or subject.user_id)
                return Notice(STATUS_OF[kind], named, author, seen_at)
    return None


def _with_history(raw: RawPost, ids: object) -> RawPost:
    if isinstance(ids, list) and len(ids) > 1 and raw.id:
        raw.notice = Notice(EDITED, raw.id, raw.author_id, versions=list(map(str, ids)))
    return raw


def _raw_post(
    post_id: object, time: object, body: Body, user: User, is_repost: bool, is_withheld: bool
) -> RawPost:
    text = body.full_text or body.text
    is_repost = is_repost or (text or "").startswith("RT @")
    is_hidden = user.protected or is_withheld
    return RawPost(
        id=text_of(post_id),
        time=text_of(time),
        text=text,
        author=user.screen_name or user.username,
        author_id=text_of(user.id_str or user.id),
        tags=body.tags,
        escaped=True,
        dropped=Reason.NOT_PUBLIC if is_hidden else Reason.REPOST if is_repost else None,
    )


class PostV1(Body, kw_only=True, gc=False):
    id_str: str | int | None
    entities: Entities | None
    created_at: Any = None
    extended_tweet: Body | None = None
    user: User | None = None
    retweeted_status: Original | None = None
    withheld_in_countries: list[str] | None = None
    withheld_copyright: bool | None = None
    edit_history: EditHistory | None = None

    def raw_post(self) -> RawPost:
        raw = _raw_post(
            self.id_str,
            self.created_at,
            self.extended_tweet or self,
            self.user or User(),
            is_repost=self.retweeted_status not in (None, Original()),
            is_withheld=bool(self.withheld_in_countries or self.withheld_copyright),
        )
        return _with_history(raw, self.edit_history and self.edit_history.edit_tweet_ids)


class PostV2(Body, kw_only=True, gc=False):
    """Both of the API's vocabularies are read: `note_tweet` and `note_post`, and so on."""

    id: Any
    created_at: Any = None
    author_id: Any = None
    author: User | str | None = None
    note_tweet: Body | None = None
    note_post: Body | None = None
    referenced_tweets: list[Reference] | None = None
    referenced_posts: list[Reference] | None = None
    withheld: Present | None = None
    edit_history_tweet_ids: Any = None
    edit_history_post_ids: Any = None

    def raw_post(self) -> RawPost:
        user = self.author if isinstance(self.author, User) else User(username=self.author)
        user.id = self.author_id or user.id
        references = self.referenced_tweets or self.referenced_posts or ()
        raw = _raw_post(
            self.id,
            self.created_at,
            self.note_tweet or self.note_post or self,
            user,
            is_repost=any(reference.type in ("retweeted", "reposted") for reference in references),
            is_withheld=self.withheld is not None,
        )
        # The API gives a time only when it is asked for one.
        raw.time = raw.time or text_of(snowflake_milliseconds(raw.id or ""))
        return _with_history(raw, self.edit_history_tweet_ids or self.edit_history_post_ids)


class WebPost(Struct, gc=False):
    """As X's own site receives it, and as Zeeschuimer and other browser collectors save it."""

    rest_id: str
    legacy: dict[str, Any]
    core: Any = None
    note_tweet: Any = None

    def raw_post(self) -> RawPost:
        post, profile = self.legacy, at(self.core, "user_results", "result")
        body = post
        if note := at(self.note_tweet, "note_tweet_results", "result"):
            body = {"text": at(note, "text"), "entities": at(note, "entity_set")}
        handle = at(profile, "core", "screen_name") or at(profile, "legacy", "screen_name")
        protected = at(profile, "privacy", "protected") or at(profile, "legacy", "protected")
        user = {"id_str": post.get("user_id_str"), "screen_name": handle, "protected": protected}
        return _raw_post(
            self.rest_id,
            post.get("created_at"),
            convert(body, Body),
            convert(user, User),
            is_repost=bool(post.get("retweeted_status_result")),
            is_withheld=bool(post.get("withheld_in_countries")),
        )


_ONLY_IN_V2 = "edit_history_tweet_ids edit_history_post_ids note_tweet note_post withheld __twarc"

PLATFORM = Platform(
    rule="x",
    layouts=(
        Layout(PostV1, "id_str entities", may_be_a_row=True),
        *(Layout(PostV2, f"id text {key}", may_be_a_row=True) for key in _ONLY_IN_V2.split()),
        Layout(WebPost, "rest_id legacy"),
    ),
    post=r"\b(twitter|x)\.com/.*status(es)?/\d",
    column="tweet|twitter|twarc",
)
