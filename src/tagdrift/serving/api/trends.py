"""`GET /trends`."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

from tagdrift.serving.api import guard
from tagdrift.serving.api.background import BackgroundFollower, answering_errors
from tagdrift.serving.api.messages import REFUSALS, documented
from tagdrift.serving.options import ApiOptions
from tagdrift.trends.limits import By

_REFUSALS = REFUSALS | {422: "`by` or `top` has another value than those."}


class RisingHashtag(BaseModel):
    hashtag: str = Field(description="In lower case, as in SQL.", examples=["bridgewatch"])
    spelling: str = Field(description="As it is most often written.", examples=["BridgeWatch"])
    period: str = Field(
        description="The day or week that ends with the hour of the newest post.",
        examples=["2021-11-24T10:00Z/2021-11-25T10:00Z"],
    )
    kind: Literal["rising", "new", "back"] = Field(
        description="`new`: no earlier post that is served has it. `back`: after two weeks.",
        examples=["new"],
    )
    posts: int = Field(description="That have it in the period.", examples=[31])
    authors: int = Field(description="Who used it in the period.", examples=[24])
    score: float = Field(description="The surprise, in standard deviations.", examples=[12.7])


class RisingNow(BaseModel):
    trends: list[RisingHashtag] = Field(description="The most surprising first. It may be empty.")


def routes(follower: BackgroundFollower, options: ApiOptions) -> APIRouter:
    """The guard has checked the token."""
    router = APIRouter(dependencies=[Security(HTTPBearer())] if options.token else [])
    in_turn = asyncio.Lock()  # so that any number of callers take one thread

    def find(by: By, top: int) -> RisingNow:
        with answering_errors():
            return RisingNow.model_validate({"trends": follower.current().rising(by, top)})

    @router.get(
        guard.TRENDS,
        operation_id="trends",
        response_description="The hashtags that are rising.",
        responses=documented(_REFUSALS, 401, 403, 422, 503),
    )
    async def trends(
        response: Response,
        by: Annotated[By, Query(description="The last 24 hours, or the last seven days.")] = "day",
        top: Annotated[int, Query(ge=1, le=100, description="The most hashtags to give.")] = 20,
    ) -> RisingNow:
        """The hashtags that far more authors use now than usually do, live posts included."""
        response.headers["Cache-Control"] = "no-store"  # it would outlive an erasure
        async with in_turn:
            return await run_in_threadpool(find, by, top)

    return router
