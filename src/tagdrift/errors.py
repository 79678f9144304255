"""Mistakes that a user can fix.

Messages reach Prefect's database and webhooks, so they never quote a post, its id or its author.
"""

import errno
import os


class TagdriftError(Exception):
    """A cause, and what to do about it. Commands print these without a traceback."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}".rstrip()

    def for_terminal(self) -> str:
        """The message for the user's own eyes, which may quote their file."""
        return str(self)


class UsageError(TagdriftError):
    """An argument that cannot be acted on."""


class SettingsError(TagdriftError):
    """A setting that is unknown, or that this machine cannot meet."""


class SourceError(TagdriftError):
    """A file or platform that yields no posts as it is."""


class ModelError(TagdriftError):
    """A model that cannot be had or used."""


class NotExportable(ModelError):
    """A model that torch can run, and ONNX Runtime cannot or not alike."""


class RetrainingFailed(ModelError):
    """A baseline that could not be trained. It holds up no week and no other method."""


class WorkspaceError(TagdriftError):
    """A workspace that is missing, damaged, or not ready for what was asked."""


class DamagedFile(WorkspaceError):
    """A stored file that is missing, or differs from its digest."""


class DamagedLedger(WorkspaceError):
    """Erased posts could come back, so nothing is built or served."""


class TransientError(TagdriftError):
    """An error that may be gone in a minute, so tasks retry it."""


class ServerError(TagdriftError):
    """A server that does not start or does not answer."""


def is_disk_full(error: BaseException) -> bool:
    """By its words, since Polars, DuckDB and SQLite each report it with an error of their own."""
    signs = os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "disk is full"
    return any(sign in str(error) for sign in signs)
