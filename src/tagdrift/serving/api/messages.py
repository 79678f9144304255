"""What the routes share: limits, kinds of field, and refusals."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from tagdrift.pipeline.intake.sent_posts import MAX_CHARACTERS, MAX_NAME_CHARACTERS
from tagdrift.sources.cells import well_formed

MAX_BODY_BYTES = 2 * 1024 * 1024
MAX_TEXTS = 1_000
MAX_REQUESTS_AT_ONCE = 256

# A client that cuts a text in the middle of an emoji sends half a surrogate pair.
_REPAIRED = BeforeValidator(lambda value: well_formed(value) if isinstance(value, str) else value)
Text = Annotated[str, Field(max_length=MAX_CHARACTERS), _REPAIRED]
Author = Annotated[str, Field(max_length=MAX_NAME_CHARACTERS), _REPAIRED]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARACTERS), _REPAIRED]


REFUSALS = {
    400: "The body is not UTF-8, or is nested too deep to read.",
    401: "The token is missing or wrong.",
    403: "The request came from a page of another origin.",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes.",
    415: "The body is not declared as application/json.",
    422: "The body is not JSON of this shape, or is past a limit.",
    429: f"{MAX_REQUESTS_AT_ONCE} requests are waiting already.",
    503: "No week is loaded.",
}
WRITING_REFUSALS = {code: cause for code, cause in REFUSALS.items() if code != 503} | {
    403: "No token is set, or the request came from a page of another origin.",
    409: "The workspace is read-only.",
    507: "The disk is full, so it may not have been saved.",
}


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and what to do about it.")


class Health(BaseModel):
    status: Literal["ok", "stale", "unfitted", "behind", "empty", "failing"] = Field(
        description="`unfitted`: votes stand in for the learned ranker. `behind`: runs have "
        "stopped, and the oldest live posts are left out. `empty`: there is no post. "
        "`failing`: the latest load failed.",
        examples=["ok"],
    )
    weeks: list[str] | None = Field(
        None, description="The ISO weeks served, oldest first.", examples=[["2021-W47", "2021-W48"]]
    )
    stale: bool | None = Field(
        None, description="Whether a later week ended over a day ago.", examples=[False]
    )
    fitted: bool | None = Field(
        None, description="Whether the learned ranker has a model. Null under a voting ranker."
    )
    encoder: str | None = Field(None, description="The model that the weeks were encoded with.")
    ranker: str | None = Field(None, description="As in the answers of `/suggest`.")
    newest_post: datetime | None = Field(None, description="The time of the newest post served.")
    live_posts: int | None = Field(None, description="Served posts that no run has built yet.")
    problem: str | None = Field(None, description="Why it is neither `ok` nor merely `stale`.")


def documented(refusals: Mapping[int, str], *codes: int) -> dict[int | str, dict[str, Any]]:
    """The OpenAPI `responses` of a route that refuses with these codes, or with all."""
    return {code: {"model": Refusal, "description": refusals[code]} for code in codes or refusals}
