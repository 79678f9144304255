"""What requests and answers hold, and the limits on them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, field_validator, model_validator

from tagdrift.serving.suggestions import Explained, Suggestion
from tagdrift.sources.cells import well_formed

MAX_BODY_BYTES = 2 * 1024 * 1024
MAX_TEXTS = 1_000
MAX_CHARACTERS = 25_000  # the longest post on X
MAX_AUTHOR_CHARACTERS = 500
MAX_TOP = 100
MAX_IDS_TO_ERASE = 10_000
MAX_AUTHORS_TO_ERASE = 100

# A client that cuts a text in the middle of an emoji sends half a surrogate pair.
_REPAIRED = BeforeValidator(lambda value: well_formed(value) if isinstance(value, str) else value)
Text = Annotated[str, Field(max_length=MAX_CHARACTERS), _REPAIRED]
Author = Annotated[str, Field(max_length=MAX_AUTHOR_CHARACTERS), _REPAIRED]
Name = Annotated[str, Field(min_length=1, max_length=MAX_AUTHOR_CHARACTERS), _REPAIRED]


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


class Erasure(BaseModel, extra="forbid", strict=True):
    ids: list[Name] = Field(
        [],
        max_length=MAX_IDS_TO_ERASE,
        description="Ids or URLs of posts, as strings: a JSON number may have lost digits.",
        examples=[["1363811206423248897"]],
    )
    authors: list[Name] = Field(
        [],
        max_length=MAX_AUTHORS_TO_ERASE,
        description="Handles or stable ids. All their posts go, and any that arrive later.",
    )


class Queued(BaseModel):
    id: str = Field(description="For GET /erasures/{id}. It tells nothing of the posts.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and what to do about it.")


class Health(BaseModel):
    status: Literal["ok", "stale", "unfitted", "empty", "failing"] = Field(
        description="`unfitted`: votes stand in for the learned ranker. `empty`: no week is built. "
        "`failing`: the latest load failed."
    )
    weeks: list[str] | None = Field(None, description="The ISO weeks served, oldest first.")
    stale: bool | None = Field(None, description="Whether a later week ended over a day ago.")
    fitted: bool | None = Field(
        None, description="Whether the learned ranker has a model. Null under a voting ranker."
    )
    encoder: str | None = Field(None, description="The model that the weeks were encoded with.")
    problem: str | None = Field(None, description="Why it is `empty`, `failing` or not `fitted`.")


def documented(refusals: Mapping[int, str], *codes: int) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI `responses` of a route that refuses with these codes, or with all."""
    return {code: {"model": Refusal, "description": refusals[code]} for code in codes or refusals}
