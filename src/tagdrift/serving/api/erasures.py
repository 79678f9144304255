"""`/erasures`: queueing an erasure, and its receipt."""

import errno
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response, Security
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field

from tagdrift.errors import UsageError
from tagdrift.ledger.entries import pending_requests
from tagdrift.ledger.requests import Receipt, queue, receipt
from tagdrift.serving.api import guard
from tagdrift.serving.api.background import describe
from tagdrift.serving.api.messages import REFUSALS, Name, documented
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)

MAX_IDS_TO_ERASE = 10_000
MAX_AUTHORS_TO_ERASE = 100
MAX_PENDING = 1_000
_READ_ONLY = "The workspace is read-only here. Let the API write to it, or use `tagdrift erase`."
_REFUSALS = REFUSALS | {
    403: "No token is set, or the request came from a page of another origin.",
    404: "No request has this id.",
    409: "The workspace is read-only.",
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
        responses=documented(_REFUSALS, 401, 403, 409, 413, 422, 429),
    )
    def erase(erasure: Erasure, response: Response) -> Queued:
        """Removes posts for good. It cannot be undone."""
        with _writable(root) as workspace:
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
        with _writable(root) as workspace:
            found = receipt(workspace, id)
        if not found:
            raise HTTPException(404, _REFUSALS[404])
        response.headers["Cache-Control"] = "no-store"
        return found

    return router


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
