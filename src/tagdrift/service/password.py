"""The password that `up` makes when none is chosen: every account can reach loopback."""

import re
import secrets
from contextlib import suppress
from pathlib import Path

from tagdrift.storage.atomic import remove, write_private
from tagdrift.storage.workspace import Workspace

_BYTES = 16
_WHOLE = re.compile(rb"[0-9a-f]{%d}" % (2 * _BYTES))


def password_file(workspace: Workspace) -> Path:
    return workspace.state("password")


def kept_password(workspace: Workspace) -> str:
    """The same at each start, unless it is lost or damaged, or others could have read it."""
    path = password_file(workspace)
    with workspace.lock("password"):
        with suppress(OSError):
            kept = path.read_bytes().strip()
            if _WHOLE.fullmatch(kept) and not path.stat().st_mode & 0o077:
                return kept.decode()
        remove(path)
        write_private(path, made := secrets.token_hex(_BYTES))
    return made
