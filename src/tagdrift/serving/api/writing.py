"""What a route that writes to the workspace answers when it cannot."""

import errno
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastapi import HTTPException
from polars.exceptions import PanicException

from tagdrift.errors import UsageError, is_disk_full
from tagdrift.serving.api.background import describe

log = logging.getLogger(__name__)

_READ_ONLY = "The workspace is read-only here. Let the API write to it, or ask one that can."


@contextmanager
def refusing_errors(root: Path) -> Iterator[None]:
    """No error of the block gets out as it is: the server would log it, and it may quote a post."""
    if root.exists() and not os.access(root, os.W_OK):
        raise HTTPException(409, _READ_ONLY)
    try:
        yield
    except HTTPException:
        raise
    except UsageError as error:
        raise HTTPException(422, describe(error)) from None
    except (Exception, PanicException) as error:
        if isinstance(error, OSError) and error.errno in (errno.EROFS, errno.EACCES):
            raise HTTPException(409, _READ_ONLY) from None
        if is_disk_full(error):
            raise HTTPException(
                507, "The disk is full. Free some space, and send it again."
            ) from None
        log.error("A request could not write: %s", describe(error))
        raise HTTPException(500, describe(error)) from None
