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
    yield failures
    first_of_kind: dict[type, TagdriftError] = {}
    for failure in failures:
        first_of_kind.setdefault(type(failure), failure)
    if failures:
        first, *others = first_of_kind.values()
        for other in others:
            log.error("%s", other)
        raise first
