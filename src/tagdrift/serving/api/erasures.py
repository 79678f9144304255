"""The routes that queue an erasure and give its receipt. The guard has checked the token."""

import errno
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastapi import APIRouter, HTTPException, Response, Security
from fastapi.security import HTTPBearer

from tagdrift.errors import UsageError
from tagdrift.ledger.entries import pending_requests
from tagdrift.ledger.requests import Receipt, queue, receipt
from tagdrift.serving.api.follower import describe
from tagdrift.serving.api.guard import ERASURES
from tagdrift.serving.api.messages import MAX_BODY_BYTES, Erasure, Queued, documented
from tagdrift.storage.workspace import Workspace

log = logging.getLogger(__name__)

MAX_PENDING = 1_000

_READ_ONLY = "The workspace is read-only here. Let the API write to it, or use `tagdrift erase`."
_REFUSALS = {
    401: "The token is missing or wrong.",
    403: "No token is set, or the request came from a page of another origin.",
    404: "No request has this id.",
    409: "The workspace is read-only.",
    413: f"The body is over {MAX_BODY_BYTES:,} bytes.",
    422: "The body is past a limit, has a rounded id, or has a name of several posts or accounts.",
    429: f"{MAX_PENDING:,} erasures are waiting already.",
}


def erasure_routes(root: Path) -> APIRouter:
    routes = APIRouter(prefix=ERASURES, dependencies=[Security(HTTPBearer())])

    @routes.post(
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
        response.headers["Location"] = f"{ERASURES}/{request}"
        return Queued(id=request)

    @routes.get(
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
