"""The routes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse

from tagdrift.serving.api import erasures, guard, messages, metrics, posts, suggest, trends
from tagdrift.serving.api.background import BackgroundFollower, answering_errors
from tagdrift.serving.api.batcher import Batcher
from tagdrift.serving.api.pages import page
from tagdrift.serving.options import ApiOptions
from tagdrift.serving.requests import Answers, SuggestionRequest
from tagdrift.sources.cells import well_formed


def create_app(root: Path, options: ApiOptions, workers: int) -> FastAPI:
    """The API of the workspace in `root`, with its latest weeks loaded if it has any."""
    follower = BackgroundFollower(root)
    counted = metrics.Metrics(follower.health)

    def answer_now(requests: Sequence[SuggestionRequest]) -> Answers:
        with answering_errors():
            counted.count_answers(answers := follower.current().answer(requests))
            return answers

    batcher = Batcher(answer_now)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with follower.following(counted.count_recall), batcher.working(workers):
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
    app.add_middleware(metrics.Metered, metrics=counted)
    app.add_route("/", page("suggest"))
    app.add_route("/docs", page("reference"))
    app.include_router(suggest.routes(batcher, options))
    app.include_router(trends.routes(follower, options))
    app.include_router(posts.routes(follower, counted.count_posts))

    @app.get("/health", operation_id="health", response_description="The state of the server.")
    async def health(request: Request) -> messages.Health:
        """Answers 200 while the server runs, and needs no token."""
        found = follower.health()
        if guard.is_authorised(request.headers, options):
            return found
        if guard.may_be_rebound(request.headers):
            return messages.Health(status=found.status)
        return found.model_copy(update={"encoder": None, "problem": None})  # they may hold paths

    app.include_router(metrics.routes(counted))
    app.include_router(erasures.routes(root))
    return app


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
