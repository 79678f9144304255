"""The routes."""

import errno
import logging
import os
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from tagdrift.errors import DamagedLedger, UsageError
from tagdrift.ledger.entries import pending_requests
from tagdrift.ledger.requests import Receipt, queue, receipt
from tagdrift.serving.api import guard, messages
from tagdrift.serving.api.batcher import Batcher, Moments, Suggestions
from tagdrift.serving.api.follower import Follower, NotServing, describe
from tagdrift.serving.api.pages import page
from tagdrift.serving.moments import moments_of
from tagdrift.serving.options import ApiOptions
from tagdrift.serving.suggestions import Explained, Suggestion, at_least
from tagdrift.sources.cells import well_formed
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)

MAX_PENDING = 1_000
_READ_ONLY = "The workspace is read-only here. Let the API write to it, or use `tagdrift erase`."
_REFUSALS = {
    400: "The body is not UTF-8, or is nested too deep to read.",
    401: "The token is missing or wrong.",
    403: "The request came from a page of another origin.",
    413: f"The body is over {messages.MAX_BODY_BYTES:,} bytes.",
    415: "The body is not declared as application/json.",
    422: "The body is not JSON of this shape, or is past a limit.",
    429: f"{guard.MAX_REQUESTS_AT_ONCE} requests are waiting already.",
    503: "No week is loaded.",
}
_ERASURE_REFUSALS = _REFUSALS | {
    403: "No token is set, or the request came from a page of another origin.",
    404: "No request has this id.",
    409: "The workspace is read-only.",
    422: "The body is past a limit, has a rounded id, or has a name of several posts or accounts.",
    429: f"{MAX_PENDING:,} erasures are waiting already.",
}


def create_app(root: Path, options: ApiOptions, workers: int) -> FastAPI:
    """The API of the workspace in `root`, with its latest weeks loaded if it has any."""
    follower = Follower(root)

    def suggest_now(
        texts: Sequence[str],
        top: int,
        authors: Sequence[str | None],
        explain: bool,
        moments: Moments,
    ) -> Suggestions:
        try:
            return follower.suggest(texts, top, authors, explain=explain, at=moments)
        except (NotServing, DamagedLedger) as error:
            raise HTTPException(503, describe(error), {"Retry-After": "5"}) from None
        except Exception as error:
            log.error("A request failed: %s", describe(error))
            raise HTTPException(500, describe(error)) from None

    def as_shown(suggestion: Suggestion) -> Suggestion:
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
    app.add_middleware(guard.Guard, options=options)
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
        responses=messages.documented(_REFUSALS),
        # For the docs alone: the guard has checked the token by now.
        dependencies=[Security(HTTPBearer())] if options.token else [],
    )
    async def suggest(question: messages.Question) -> messages.Answer:
        """For each text, the best hashtags that it does not have yet."""
        authors = question.authors or [None] * len(question.texts)
        try:
            moments = moments_of(question.at, len(question.texts))
        except UsageError as error:
            raise HTTPException(422, describe(error)) from None
        results = await batcher.suggest(
            question.texts, question.top, authors, question.explain, moments
        )
        kept = (at_least(question.min_score, found) for found in results)
        shown = [messages.Result(suggestions=list(map(as_shown, found))) for found in kept]
        return messages.Answer(results=shown)

    @app.get("/health", operation_id="health", response_description="The state of the server.")
    async def health(request: Request) -> messages.Health:
        """Answers 200 while the server runs, and needs no token."""
        found = follower.health()
        if guard.is_authorised(request.headers, options):
            return found
        if guard.may_be_rebound(request.headers):
            return messages.Health(status=found.status)
        return found.model_copy(update={"encoder": None, "problem": None})  # they may hold paths

    app.include_router(_erasure_routes(root))
    return app


def _erasure_routes(root: Path) -> APIRouter:
    """They queue an erasure and give its receipt. The guard has checked the token."""
    routes = APIRouter(prefix=guard.ERASURES, dependencies=[Security(HTTPBearer())])

    @routes.post(
        "",
        status_code=202,
        operation_id="erase",
        response_description="The request is queued, and its posts are no longer served.",
        responses=messages.documented(_ERASURE_REFUSALS, 401, 403, 409, 413, 422, 429),
    )
    def erase(erasure: messages.Erasure, response: Response) -> messages.Queued:
        """Removes posts for good. It cannot be undone."""
        with _writable(root) as workspace:
            if len(pending_requests(workspace)) >= MAX_PENDING:
                cause = f"{_ERASURE_REFUSALS[429]} See that `tagdrift up` is running."
                raise HTTPException(429, cause, {"Retry-After": "60"})
            request = queue(workspace, erasure.ids, erasure.authors, "api")
        response.headers["Location"] = f"{guard.ERASURES}/{request}"
        return messages.Queued(id=request)

    @routes.get(
        "/{id}",
        operation_id="erasure",
        response_description="The receipt. Its `outcome` is `queued` until the work is done.",
        responses=messages.documented(_ERASURE_REFUSALS, 401, 403, 404, 409),
    )
    def erasure(id: str, response: Response) -> Receipt:
        """The state of an erasure, and what it removed."""
        with _writable(root) as workspace:
            found = receipt(workspace, id)
        if not found:
            raise HTTPException(404, _ERASURE_REFUSALS[404])
        response.headers["Cache-Control"] = "no-store"
        return found

    return routes


@contextmanager
def _writable(root: Path) -> Iterator[Workspace]:
    """No error of the block gets out as it is: the server would log it, and it may quote an id."""
    try:
        workspace = Workspace.open(root)
        if not os.access(root, os.W_OK):
            raise HTTPException(409, _READ_ONLY)
        yield workspace
    except HTTPException:
        raise
    except UsageError as error:
        raise HTTPException(422, describe(error)) from None
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.EROFS, errno.EACCES):
            raise HTTPException(409, _READ_ONLY) from None
        log.error("A request about an erasure failed: %s", describe(error))
        raise HTTPException(500, describe(error)) from None


async def _first_error(request: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own answer lists every error, and quotes the input with each."""
    first = error.errors()[0]
    if first["type"] == "json_invalid":
        detail = f"The body is not JSON, from character {first['loc'][-1]} on."
    elif first["type"] == "extra_forbidden" and request.url.path == guard.ERASURES:
        detail = "The body takes only `ids` and `authors`."  # the other key may be an id
    else:
        place = ".".join(map(str, first["loc"][1:])) or "body"
        problem = first["msg"].removeprefix("Value error, ").replace(" after validation", "")
        detail = f"`{well_formed(place[:40])}`: {problem}."
    return JSONResponse({"detail": detail}, 422)
