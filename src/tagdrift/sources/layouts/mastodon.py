"""Mastodon's statuses, and the ActivityPub activities of an exported outbox."""

import html
import re

from msgspec import Struct, field

from tagdrift.posts.reasons import Reason
from tagdrift.sources.cells import without_markup
from tagdrift.sources.layouts.platform import Layout, Platform
from tagdrift.sources.normalize import RawPost
from tagdrift.sources.notices import DELETED, Notice

PUBLIC = {"https://www.w3.org/ns/activitystreams#Public", "as:Public", "Public"}

_ACTOR = re.compile(r"https?://([^/]+)/(?:users/|@)([^/]+)")


def _text_of(content: str | None) -> str | None:
    return content and html.unescape(without_markup(content))


def _handle(actor: str | None) -> str | None:
    match = _ACTOR.fullmatch(actor or "")
    return f"{match[2]}@{match[1]}" if match else None


class Tag(Struct):
    name: str = ""
    type: str = "Hashtag"


class Account(Struct):
    acct: str | None = None
    url: str | None = None
    uri: str | None = None
    indexable: bool | None = None  # false until its user opts in; absent before Mastodon 4.2
    noindex: bool | None = None  # true if its user keeps search engines out


class Status(Struct):
    uri: str
    account: Account
    created_at: str | None = None
    content: str | None = None
    visibility: str = "public"
    tags: list[Tag] | None = None
    local_only: bool | None = None  # in GoToSocial and Hometown: never to leave its server
    reblog: dict[str, object] | None = None

    def raw_post(self) -> RawPost:
        account = self.account
        return RawPost(
            id=self.uri,
            time=self.created_at,
            text=_text_of(self.content),
            # `acct` and the account's `id` differ with the server that was asked.
            author=_handle(account.url) or account.acct,
            author_id=account.uri or self.uri.rpartition("/statuses/")[0] or account.url,
            tags=[tag.name for tag in self.tags or ()],
            dropped=self._reason(),
        )

    def _reason(self) -> Reason | None:
        if self.reblog:
            return Reason.REPOST
        if self.visibility.strip().lower() != "public" or self.local_only or self.account.noindex:
            return Reason.NOT_PUBLIC
        return Reason.NOT_INDEXABLE if self.account.indexable is False else None


class Note(Struct):
    id: str
    published: str | None = None
    content: str | None = None
    actor: str | None = field(default=None, name="attributedTo")
    to: list[str] | str = ""
    tag: list[Tag] | Tag | None = None

    def raw_post(self) -> RawPost:
        audience = [self.to] if isinstance(self.to, str) else self.to
        tags = [self.tag] if isinstance(self.tag, Tag) else self.tag or []
        return RawPost(
            id=self.id,
            time=self.published,
            text=_text_of(self.content),
            author=_handle(self.actor),
            author_id=self.actor,
            tags=[tag.name for tag in tags if tag.type == "Hashtag"],
            dropped=None if PUBLIC.intersection(audience) else Reason.NOT_PUBLIC,
        )


class Activity(Struct):
    type: str
    object: Note | str
    id: str | None = None
    published: str | None = None

    def raw_post(self) -> RawPost:
        if self.type in ("Create", "Update") and isinstance(self.object, Note):
            return self.object.raw_post()
        reason = Reason.REPOST if self.type == "Announce" else Reason.NOT_A_POST
        subject = self.object if isinstance(self.object, str) else self.object.id
        notice = Notice(DELETED, subject) if self.type == "Delete" else None
        return RawPost(self.id, self.published, dropped=reason, notice=notice)


PLATFORM = Platform(
    rule="x",
    layouts=(
        Layout(Status, "uri account content"),
        Layout(Activity, "type actor object"),
        Layout(Note, "attributedTo content"),
    ),
    post=r"^https?://[^/]+/(@[^/]+|.*users/[^/]+/statuses)/[0-9A-Z]+$",
    column="toot|reblog",
)
