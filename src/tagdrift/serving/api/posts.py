"""`POST /posts`."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field, SkipValidation

from tagdrift.pipeline.intake.posted import Added
from tagdrift.pipeline.intake.sent_posts import MAX_HASHTAGS
from tagdrift.serving.api import guard
from tagdrift.serving.api.background import BackgroundFollower
from tagdrift.serving.api.messages import (
    MAX_TEXTS,
    WRITING_REFUSALS,
    Author,
    Name,
    Text,
    documented,
)
from tagdrift.serving.api.writing import refusing_errors

_SECONDS_BETWEEN_SAVES = 0.2  # under load, so that saving leaves time for suggesting
_POSTS_AT_ONCE = 4 * MAX_TEXTS

Posts = Sequence[object]


class SentPost(BaseModel):
    id: Name = Field(description="Yours or the platform's. It erases the post.", examples=["p-1"])
    text: Text = Field(
        description="As it was written, hashtags included.",
        examples=["The bridge reopens on Monday #BridgeWatch"],
    )
    created_at: str | None = Field(
        None, description="As `2021-11-25T09:30:00Z`, or seconds since 1970. Null means now."
    )
    author: Author | None = Field(None, description="Who wrote it.", examples=["ann"])
    author_id: Author | None = Field(None, description="An id that outlasts a change of handle.")
    hashtags: list[Name] | None = Field(
        None, max_length=MAX_HASHTAGS, description="Its hashtags, if not those in the text."
    )


class SentPosts(BaseModel, extra="forbid"):
    # Each is checked later and by itself, so that a bad one costs no other.
    posts: list[Annotated[SentPost, SkipValidation]] = Field(
        max_length=MAX_TEXTS, description="In any order."
    )


class Dropped(BaseModel):
    index: int = Field(description="Its place in `posts`, from 0.", examples=[1])
    reason: str = Field(description="`duplicate_id` if it came before.", examples=["no_hashtag"])
    detail: str | None = Field(description="What is wrong with a `malformed` one.")


class Accepted(BaseModel):
    kept: int = Field(description="How many are new, and are now on disk.", examples=[1])
    dropped: dict[str, int] = Field(
        description="How many are not, by reason.", examples=[{"no_hashtag": 1}]
    )
    dropped_posts: list[Dropped] = Field(description="Which those are.")


class GroupCommit:
    """Requests that arrive during a save share the next one."""

    def __init__(self, save: Callable[[list[Posts]], list[Added]]) -> None:
        self._save = save
        self._waiting: list[tuple[Posts, asyncio.Future[Added]]] = []
        self._saving: asyncio.Task[None] | None = None

    async def add(self, posts: Posts) -> Added:
        added = asyncio.Future[Added]()
        self._waiting.append((posts, added))
        if not self._saving or self._saving.done():
            self._saving = asyncio.create_task(self._save_all())
        return await asyncio.shield(added)

    async def _save_all(self) -> None:
        while self._waiting:
            started, group = time.monotonic(), [self._waiting.pop(0)]
            while self._waiting and sum(len(posts) for posts, _ in group) < _POSTS_AT_ONCE:
                group.append(self._waiting.pop(0))
            try:
                results = await run_in_threadpool(self._save, [posts for posts, _ in group])
            except Exception as error:
                for _, added in group:
                    added.set_exception(error)
            else:
                for (_, added), result in zip(group, results, strict=True):
                    added.set_result(result)
            if self._waiting:
                await asyncio.sleep(started + _SECONDS_BETWEEN_SAVES - time.monotonic())


def routes(follower: BackgroundFollower, on_added: Callable[[Added], None]) -> APIRouter:
    """The guard has checked the token."""
    router = APIRouter(dependencies=[Security(HTTPBearer())])

    def save(lists: list[Posts]) -> list[Added]:
        with refusing_errors(follower.root):
            return follower.add(lists)

    commit = GroupCommit(save)

    @router.post(
        guard.POSTS,
        status_code=202,
        operation_id="add",
        response_model=Accepted,
        response_description="The posts that were kept are on disk, and are being served.",
        responses=documented(WRITING_REFUSALS),
    )
    async def add(sent: SentPosts) -> Any:
        """Adds published posts, so that their hashtags are suggested from now on.

        Sending one again changes nothing. The next run builds them into their week.
        """
        on_added(added := await commit.add(sent.posts))
        return asdict(added)

    return router
