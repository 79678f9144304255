"""`POST /suggest`."""

from dataclasses import replace
from datetime import datetime
from typing import Self

from fastapi import APIRouter, HTTPException, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field, field_validator, model_validator

from tagdrift.errors import UsageError
from tagdrift.serving.api.background import describe
from tagdrift.serving.api.batcher import Batcher
from tagdrift.serving.api.messages import MAX_TEXTS, REFUSALS, Author, Text, documented
from tagdrift.serving.moments import moments_of
from tagdrift.serving.options import ApiOptions
from tagdrift.serving.requests import SuggestionRequest
from tagdrift.serving.suggestions import Explained, Suggestion

MAX_TOP = 100


class Question(BaseModel, extra="forbid", strict=True):
    texts: list[Text] = Field(
        max_length=MAX_TEXTS,
        description="The posts. Their hashtags and links are ignored.",
        examples=[["The bridge reopens on Monday"]],
    )
    top: int = Field(5, ge=1, le=MAX_TOP, description="The most hashtags to give for each text.")
    authors: list[Author | None] | None = Field(
        None,
        max_length=MAX_TEXTS,
        description="Who wrote each text, or null where that is unknown.",
        examples=[None],
    )
    at: str | list[str | None] | None = Field(
        None,
        description="When the posts will appear, as `2021-11-25` or `2021-11-25T09:30:00-05:00`: "
        "one time for all, or one for each text. A date alone means noon, and a time with no zone "
        "is in UTC. Null means now, or the newest post's time if that is over two weeks ago.",
        examples=[None],
    )
    min_score: float = Field(0, ge=0, le=1, description="Leave out hashtags that score less.")
    explain: bool = Field(False, description="Give the evidence for each hashtag.")

    @field_validator("at", mode="before")
    @classmethod
    def _times_are_strings(cls, at: object) -> object:
        """Pydantic would give an error for each kind that it may be."""
        if not all(isinstance(time, str | None) for time in (at if isinstance(at, list) else [at])):
            raise ValueError('write a time as a string, such as "2021-11-25"')
        return at

    @model_validator(mode="after")
    def _an_author_a_text(self) -> Self:
        if self.authors is not None and len(self.authors) != len(self.texts):
            raise ValueError("give as many `authors` as `texts`, with null where one is unknown")
        return self


class Result(BaseModel):
    suggestions: list[Explained | Suggestion] = Field(
        description="Best first. Empty if the text has no word."
    )


class Answer(BaseModel):
    results: list[Result] = Field(description="One for each text, in the same order.")
    ranker: str = Field(
        description="What ranked them: `learned/2021-W48` is the model fitted with that week, "
        "and any other name is a voting ranker's."
    )
    newest_post: datetime | None = Field(description="The time of the newest post that is served.")


def routes(batcher: Batcher, options: ApiOptions) -> APIRouter:
    # For the docs alone: the guard has checked the token by now.
    router = APIRouter(dependencies=[Security(HTTPBearer())] if options.token else [])

    def as_shown(suggestion: Suggestion) -> Suggestion:
        if isinstance(suggestion, Explained) and not options.show_posts:
            return replace(suggestion, posts=None)
        return suggestion

    @router.post(
        "/suggest",
        operation_id="suggest",
        response_description="The suggestions.",
        responses=documented(REFUSALS),
    )
    async def suggest(question: Question) -> Answer:
        """For each text, the best hashtags that it does not have yet."""
        try:
            moments = moments_of(question.at, len(question.texts))
        except UsageError as error:
            raise HTTPException(422, describe(error)) from None
        authors = question.authors or [None] * len(question.texts)
        answers = await batcher.answer(
            [
                SuggestionRequest(*each, question.top, question.min_score, question.explain)
                for each in zip(question.texts, authors, moments, strict=True)
            ]
        )
        results = [Result(suggestions=list(map(as_shown, found))) for found in answers.suggestions]
        return Answer(results=results, ranker=answers.ranker, newest_post=answers.newest_post)

    return router
