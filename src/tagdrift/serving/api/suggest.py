"""`POST /suggest`."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field, field_validator

from tagdrift.errors import UsageError
from tagdrift.posts.rules import HashtagRule
from tagdrift.serving.api.background import describe
from tagdrift.serving.api.batcher import Batcher
from tagdrift.serving.api.messages import MAX_TEXTS, REFUSALS, Author, Text, documented
from tagdrift.serving.arguments import (
    MAX_EXCLUDED,
    MAX_FAVOURED,
    MAX_HASHTAG_CHARACTERS,
    check_favoured,
    requests_of,
)
from tagdrift.serving.options import ApiOptions
from tagdrift.serving.suggestions import Explained, Suggestion

MAX_TOP = 100

Hashtag = Annotated[str, Field(max_length=MAX_HASHTAG_CHARACTERS)]


class Question(BaseModel, extra="forbid", strict=True):
    texts: list[Text] = Field(
        max_length=MAX_TEXTS,
        description="The posts, as far as they are written.",
        examples=[["Fresh bread just came out of the oven"]],
    )
    top: int = Field(
        5, ge=1, le=MAX_TOP, description="The most hashtags to give for each text.", examples=[3]
    )
    authors: list[Author | None] | None = Field(
        None,
        max_length=MAX_TEXTS,
        description="Who wrote each text, by handle or stable id, or null where that is unknown.",
    )
    at: str | list[str | None] | None = Field(
        None,
        description="When the posts will appear, as `2021-11-25` or `2021-11-25T09:30:00-05:00`: "
        "one time for all, or one for each text. A date alone means noon, and a time with no zone "
        "is in UTC. Null means now, or the newest post's time if that is over two weeks ago.",
    )
    prefixes: list[Hashtag | None] | None = Field(
        None,
        max_length=MAX_TEXTS,
        description="For each text, the start of the hashtag that is being typed, or null. Only "
        'its completions are then given. `""` stands for a bare `#`. Leave that hashtag out of the '
        "text, which may be empty.",
    )
    exclude: list[Hashtag] = Field(
        [],
        max_length=MAX_EXCLUDED,
        description="Hashtags never to offer, in any letter case. `*` and `?` are wildcards.",
    )
    favour: list[Hashtag] = Field(
        [],
        max_length=MAX_FAVOURED,
        description="Hashtags to move up for every text, such as a campaign's. They may be new.",
    )
    min_score: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Null gives only what is worth showing, which may be nothing. A number gives "
        "every hashtag that scores at least that, so 0 gives the best however poor they are.",
    )
    explain: bool = Field(False, description="Give the evidence for each hashtag.")

    @field_validator("at", mode="before")
    @classmethod
    def _times_are_strings(cls, at: object) -> object:
        """Pydantic would give an error for each kind that it may be."""
        if not all(isinstance(time, str | None) for time in (at if isinstance(at, list) else [at])):
            raise ValueError('write a time as a string, such as "2021-11-25"')
        return at


class SuggestedHashtag(BaseModel, from_attributes=True):
    hashtag: str = Field(
        description="In its most common spelling, without the sign.", examples=["SourdoughSunday"]
    )
    score: float = Field(
        description="The probability that the post has it, if the post has any hashtag. For a "
        "completion, that it is the one being typed. A voting ranker gives its own score.",
        examples=[0.83],
    )
    authors: int = Field(description="How many used it in the last seven days.", examples=[12])
    reason: str = Field(
        description="Why it is offered, in a few English words that quote no post.",
        examples=["Used on similar posts"],
    )


class QuotedPost(BaseModel, from_attributes=True):
    id: str = Field(description="Its id in its source.")
    created_at: datetime = Field(description="When it appeared.")
    author: str | None = Field(description="Its author's handle.")
    text: str = Field(description="Without its hashtags and links.")
    similarity: float = Field(description="The cosine between its vector and the text's.")


class ExplainedHashtag(SuggestedHashtag):
    evidence: dict[str, float] = Field(
        description="Only with `explain`: what each feature group adds to the log-odds, the "
        "largest first."
    )
    posts: list[QuotedPost] | None = Field(
        description="Only with `explain`: the nearest posts that have the hashtag. Null unless "
        "the setting `api.show_posts` is on."
    )


class Result(BaseModel):
    suggestions: list[SuggestedHashtag | ExplainedHashtag] = Field(
        description="Best first. Empty if nothing fits."
    )


class Answer(BaseModel):
    results: list[Result] = Field(description="One for each text, in the same order.")
    ranker: str = Field(
        description="What ranked them: `learned/2021-W48` is the model fitted with that week, "
        "and any other name is a voting ranker's.",
        examples=["learned/2021-W48"],
    )
    newest_post: datetime | None = Field(
        description="The time of the newest post that is served.", examples=["2021-12-05T23:41:07Z"]
    )
    hashtag_rule: HashtagRule = Field(
        description="How a hashtag is written: `#name` under `x` and `instagram`, `#name#` under "
        "`weibo`. Under `labels` it has no sign, and is no part of the text.",
        examples=["x"],
    )


def routes(batcher: Batcher, options: ApiOptions) -> APIRouter:
    # For the docs alone: the guard has checked the token by now.
    router = APIRouter(dependencies=[Security(HTTPBearer())] if options.token else [])

    def as_shown(suggestion: Suggestion) -> SuggestedHashtag:
        if not isinstance(suggestion, Explained):
            return SuggestedHashtag.model_validate(suggestion)
        shown = suggestion if options.show_posts else replace(suggestion, posts=None)
        return ExplainedHashtag.model_validate(shown)

    @router.post(
        "/suggest",
        operation_id="suggest",
        response_description="The suggestions.",
        responses=documented(REFUSALS),
    )
    async def suggest(question: Question) -> Answer:
        """For each text, the best hashtags that it lacks, or completions of the one being typed."""
        try:
            requests = requests_of(**dict(question))
            answers = await batcher.answer(requests)
            check_favoured(requests, answers.hashtag_rule)
        except UsageError as error:
            raise HTTPException(422, describe(error)) from None
        results = [Result(suggestions=list(map(as_shown, found))) for found in answers.suggestions]
        return Answer(
            results=results,
            ranker=answers.ranker,
            newest_post=answers.newest_post,
            hashtag_rule=answers.hashtag_rule,
        )

    return router
