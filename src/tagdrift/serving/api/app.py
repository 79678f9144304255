"""The routes."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from tagdrift.errors import DamagedLedger
from tagdrift.serving.api.batcher import Batcher, Suggestions
from tagdrift.serving.api.erasures import erasure_routes
from tagdrift.serving.api.follower import Follower, NotServing, describe
from tagdrift.serving.api.guard import (
    ERASURES,
    MAX_REQUESTS_AT_ONCE,
    Guard,
    is_authorised,
    may_be_rebound,
)
from tagdrift.serving.api.messages import (
    MAX_BODY_BYTES,
    Answer,
    Health,
    Question,
    Result,
    documented,
)
from tagdrift.serving.api.pages import page
from tagdrift.serving.options import ApiOptions
from tagdrift.serving.suggestions import Explained, Suggestion, at_least
from tagdrift.sources.cells import well_formed

log = logging.getLogger(__name__)

_REFUSALS = {
    400: "The body is not UTF-8, or is nested too deep to read.",
    401: "The token is missing or wrong.",
    403: "The request came from a page of another origin.",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes.",
    415: "The body is not declared as application/json.",
    422: "The body is not JSON of this shape, or is past a limit.",
    429: f"{MAX_REQUESTS_AT_ONCE} requests are waiting already.",
    503: "No week is loaded.",
}


def create_app(root: Path, options: ApiOptions, workers: int) -> FastAPI:
    """The API of the workspace in `root`, with its latest weeks loaded if it has any."""
    follower = Follower(root)

    def suggest_now(
        texts: Sequence[str], top: int, authors: Sequence[str | None], explain: bool
    ) -> Suggestions:
        try:
            return follower.suggest(texts, top, authors, explain=explain)
        except (NotServing, DamagedLedger) as error:
            raise HTTPException(503, describe(error), {"Retry-After": "5"}) from None
        except Exception as error:
            log.error("A request failed: %s", describe(error))
            raise HTTPException(500, describe(error)) from None

    def shown(suggestion: Suggestion) -> Suggestion:
        if isinstance(suggestion, Explained) and not options.show_posts:
            return replace(suggestion, posts=None)
        return suggestion

    batcher = Batcher(suggest_now)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with follower.following(), batcher.working(workers):
            yield

    app = FastAPI(
        title="tagdrift",
        summary="Hashtags for posts, from the most similar posts of the latest weeks.",
        version=version("tagdrift"),
        lifespan=lifespan,
        exception_handlers={RequestValidationError: _first_error},
        docs_url=None,  # FastAPI's own pages run scripts from another host
        redoc_url=None,
    )
    app.add_middleware(Guard, options=options)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=options.allowed_origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
    )
    app.add_route("/", page("suggest"))
    app.add_route("/docs", page("reference"))

    @app.post(
        "/suggest",
        operation_id="suggest",
        response_description="The suggestions.",
        responses=documented(_REFUSALS),
        # For the docs alone: the guard has checked the token by now.
        dependencies=[Security(HTTPBearer())] if options.token else [],
    )
    async def suggest(question: Question) -> Answer:
        """For each text, the best hashtags that it does not have yet."""
        authors = question.authors or [None] * len(question.texts)
        results = await batcher.suggest(question.texts, question.top, authors, question.explain)
        kept = (at_least(question.min_score, found) for found in results)
        return Answer(results=[Result(suggestions=list(map(shown, found))) for found in kept])

    @app.get("/health", operation_id="health", response_description="The state of the server.")
    async def health(request: Request) -> Health:
        """Answers 200 while the server runs, and needs no token."""
        found = follower.health()
        if is_authorised(request.headers, options):
            return found
        if may_be_rebound(request.headers):
            return Health(status=found.status)
        return found.model_copy(update={"encoder": None, "problem": None})  # they may hold paths

    app.include_router(erasure_routes(root))
    return app


async def _first_error(request: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own answer lists every error, and quotes the input with each."""
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        detail = f"The body is not JSON, from character {first['loc'][-1]} on."
    elif first["type"] == "extra_forbidden" and request.url.path == ERASURES:
        detail = "The body takes only `ids` and `authors`."  # the other key may be an id
    else:
        place = ".".join(map(str, first["loc"][1:])) or "body"
        problem = first["msg"].removeprefix("Value error, ").replace(" after validation", "")
        detail = f"`{well_formed(place[:40])}`: {problem}."
    return JSONResponse({"detail": detail}, 422)
