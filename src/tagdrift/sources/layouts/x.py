"""Posts of X's API, versions 1.1 and 2. The personal archive holds version 1.1 posts."""

from typing import Any

from msgspec import Struct, convert

from tagdrift.posts.reasons import Reason
from tagdrift.sources.drafts import Draft
from tagdrift.sources.post_ids import snowflake_milliseconds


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


def _text(value: object) -> str | None:
    return None if value is None else str(value).strip()


def _draft(
    post_id: object, time: object, body: Body, user: User, is_repost: bool, is_withheld: bool
) -> Draft:
    text = body.full_text or body.text
    is_repost = is_repost or (text or "").startswith("RT @")
    is_hidden = user.protected or is_withheld
    return Draft(
        id=_text(post_id),
        time=_text(time),
        text=text,
        author=user.screen_name or user.username,
        author_id=_text(user.id_str or user.id),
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

    def draft(self) -> Draft:
        return _draft(
            self.id_str,
            self.created_at,
            self.extended_tweet or self,
            self.user or User(),
            is_repost=self.retweeted_status not in (None, Original()),
            is_withheld=bool(self.withheld_in_countries or self.withheld_copyright),
        )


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

    def draft(self) -> Draft:
        user = self.author if isinstance(self.author, User) else User(username=self.author)
        user.id = self.author_id or user.id
        references = self.referenced_tweets or self.referenced_posts or ()
        draft = _draft(
            self.id,
            self.created_at,
            self.note_tweet or self.note_post or self,
            user,
            is_repost=any(reference.type in ("retweeted", "reposted") for reference in references),
            is_withheld=self.withheld is not None,
        )
        # The API gives a time only when it is asked for one.
        draft.time = draft.time or _text(snowflake_milliseconds(draft.id or ""))
        return draft


def _at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


class WebPost(Struct, gc=False):
    """As X's own site receives it, and as Zeeschuimer and other browser collectors save it."""

    rest_id: str
    legacy: dict[str, Any]
    core: Any = None
    note_tweet: Any = None

    def draft(self) -> Draft:
        post, profile = self.legacy, _at(self.core, "user_results", "result")
        body = post
        if note := _at(self.note_tweet, "note_tweet_results", "result"):
            body = {"text": _at(note, "text"), "entities": _at(note, "entity_set")}
        user = {
            "id_str": post.get("user_id_str"),
            "screen_name": _at(profile, "core", "screen_name")
            or _at(profile, "legacy", "screen_name"),
            "protected": _at(profile, "privacy", "protected")
            or _at(profile, "legacy", "protected"),
        }
        return _draft(
            self.rest_id,
            post.get("created_at"),
            convert(body, Body),
            convert(user, User),
            is_repost=bool(post.get("retweeted_status_result")),
            is_withheld=bool(post.get("withheld_in_countries")),
        )
