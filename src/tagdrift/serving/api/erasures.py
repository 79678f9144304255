"""`/erasures`: queueing an erasure, and its receipt."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

from tagdrift.ledger.entries import pending_requests
from tagdrift.ledger.requests import Receipt, queue, receipt
from tagdrift.serving.api import guard
from tagdrift.serving.api.messages import WRITING_REFUSALS, Name, documented
from tagdrift.serving.api.writing import refusing_errors
from tagdrift.storage.workspace import Workspace

MAX_IDS_TO_ERASE = 10_000
MAX_AUTHORS_TO_ERASE = 100
MAX_PENDING = 1_000
_REFUSALS = WRITING_REFUSALS | {
    404: "No request has this id.",
    422: "The body is past a limit, has a rounded id, or has a name of several posts or accounts.",
    429: f"{MAX_PENDING:,} erasures are waiting already.",
}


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


def routes(root: Path) -> APIRouter:
    """They queue an erasure and give its receipt. The guard has checked the token."""
    router = APIRouter(prefix=guard.ERASURES, dependencies=[Security(HTTPBearer())])

    @router.post(
        "",
        status_code=202,
        operation_id="erase",
        response_description="The request is queued, and its posts are no longer served.",
        responses=documented(_REFUSALS, 401, 403, 409, 413, 422, 429, 507),
    )
    def erase(erasure: Erasure, response: Response) -> Queued:
        """Removes posts for good. It cannot be undone."""
        with refusing_errors(root):
            workspace = Workspace.open(root)
            if len(pending_requests(workspace)) >= MAX_PENDING:
                cause = f"{_REFUSALS[429]} See that `tagdrift up` is running."
                raise HTTPException(429, cause, {"Retry-After": "60"})
            request = queue(workspace, erasure.ids, erasure.authors, "api")
        response.headers["Location"] = f"{guard.ERASURES}/{request}"
        return Queued(id=request)

    @router.get(
        "/{id}",
        operation_id="erasure",
        response_description="The receipt. Its `outcome` is `queued` until the work is done.",
        responses=documented(_REFUSALS, 401, 403, 404, 409),
    )
    def erasure(id: str, response: Response) -> Receipt:
        """The state of an erasure, and what it removed."""
        with refusing_errors(root):
            found = receipt(Workspace.open(root), id)
        if not found:
            raise HTTPException(404, _REFUSALS[404])
        response.headers["Cache-Control"] = "no-store"
        return found

    return router
