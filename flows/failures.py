"""Failures that hold up nothing else: the run does what it can, and fails at its end."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tagdrift.errors import TagdriftError

log = logging.getLogger(__name__)


@contextmanager
def deferred_failures() -> Iterator[list[TagdriftError]]:
    """A list to add them to. The first is raised, and the first of each other kind is logged."""
    failures: list[TagdriftError] = []
    try:
        yield failures
    except Exception:
        _log(_first_of_each_kind(failures))
        raise
    if failures:
        first, *others = _first_of_each_kind(failures)
        _log(others)
        raise first


def _first_of_each_kind(failures: list[TagdriftError]) -> list[TagdriftError]:
    found: dict[tuple[type, str], TagdriftError] = {}
    for failure in failures:
        found.setdefault((type(failure), failure.remedy), failure)
    return list(found.values())


def _log(failures: list[TagdriftError]) -> None:
    for failure in failures:
        log.error("%s", failure)
