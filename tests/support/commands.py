"""Running `tagdrift` as a user does."""

import json
import logging
import sys
from dataclasses import dataclass

from tagdrift import cli

TAGDRIFT = [sys.executable, "-m", "tagdrift"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


def run_in_process(capfd, arguments):
    capfd.readouterr()
    try:
        status = cli.run_command([str(argument) for argument in arguments])
    finally:
        logging.getLogger("tagdrift").propagate = True  # or no later test's `caplog` would hear it
    return Outcome(status, *capfd.readouterr())
