"""Starting a workspace's stack, keeping it running, and stopping it."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NoReturn

from tagdrift.errors import ServerError
from tagdrift.flows.liveness import heartbeat
from tagdrift.service.children import Child
from tagdrift.service.runtime import SECONDS_TO_START
from tagdrift.service.stack import Stack
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.servers import announced, opening_store, single_instance

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.2


@contextmanager
def started(workspace: Workspace, stack: Stack) -> Iterator[list[Child]]:
    """Yields once every part answers. Makes the workspace if there is none."""
    with ExitStack() as running:
        if workspace.exists:  # or its ports would be blamed
            running.enter_context(single_instance(workspace, "up"))
        stack.require_ports()
        workspace.create()
        running.enter_context(announced(workspace, stack.servers()))
        log.info("Starting. The logs are in %s.", workspace.state("logs"))
        heartbeat(workspace).unlink(missing_ok=True)

        servers, commands = stack.server_children(), stack.command_children()
        with ExitStack() as opening:
            for name in stack.ports:
                opening.enter_context(opening_store(workspace, name))
            running.enter_context(_running(servers))
            running.enter_context(_running(commands))
            _await_answers(servers, watching=commands)
        _await_answers(commands, watching=servers)
        yield [*servers, *commands]


def keep_running(children: Sequence[Child]) -> NoReturn:
    while True:
        time.sleep(_POLL_SECONDS)
        for child in children:
            child.revive()


@contextmanager
def _running(children: Sequence[Child]) -> Iterator[None]:
    with ExitStack() as stopping, ExitStack() as asking:
        for child in children:
            child.start()
            stopping.callback(child.stop)
            asking.callback(child.ask_to_stop)
        yield


def _await_answers(children: Sequence[Child], watching: Sequence[Child]) -> None:
    """A part that cannot start stops them all: it would only fail in the same way again."""
    deadline = time.monotonic() + SECONDS_TO_START
    needed = [child for child in [*children, *watching] if child.answers]
    for child in children:
        while child.answers and not child.answers():
            for other in needed:
                other.require_alive()
            if time.monotonic() > deadline:
                raise ServerError(
                    f"{child.title} has not answered in {SECONDS_TO_START} seconds.",
                    f"Its log is {child.log_file}.",
                )
            time.sleep(_POLL_SECONDS)
