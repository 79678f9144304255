"""The docs' examples run, with the default encoder, and print what the docs show."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from string import Template
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest
from support.api_server import running
from support.commands import run_in_process
from support.examples import DATE, agrees, examples_on
from support.isolation import CLEAN_ENVIRONMENT

import tagdrift
from tagdrift.operations.demo import EXAMPLE
from tagdrift.serving.api import background
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

PROJECT = Path(__file__).parents[2]
PAGES = "docs/tutorial.md", "README.md", "docs/reference/api.md"  # the first makes the files
PAGES += "docs/guides/composer.md", "docs/guides/tables.md"
DOCS_WEEK = Week("2026-W53")  # in which their output was taken

# What is done in place of the commands that cannot run here. tests/service/test_up.py runs `up`.
INSTEAD = {
    'TAGDRIFT_UP__SCHEDULE="* * * * *" tagdrift up': "mkdir -p workspace/inbox",
    "sleep 120": "tagdrift run",
    "tagdrift up": "true",
    "pytest": "true",
}

# The demo's sentence scores from 0.76 to 0.93, by the weekday. While last week is missing, the
# tutorial's scores 0.87 on a CPU with bfloat16, and 0.61 on one without.
TOLERANCE, TOLERANCE_WHILE_STALE = 0.15, 0.35

FETCH = """
from tagdrift.encoders.options import EncoderOptions
from tagdrift.encoders.pinning import pin_model

pin_model(EncoderOptions(), cleaning=0)
"""

CURL = argparse.ArgumentParser("curl")
CURL.add_argument("url")
CURL.add_argument("-s", action="store_true")
CURL.add_argument("-H", dest="headers", action="append", default=[])
CURL.add_argument("-d", dest="body")


def this_week():
    return Week.of(datetime.now(UTC))


def moved_to_this_week(command):
    """The demo ends with last week, so a date among its posts moves on with it."""
    elapsed = this_week().start - DOCS_WEEK.start
    return re.sub(DATE, lambda day: str(date.fromisoformat(day[0]) + elapsed), command)


class Terminal:
    """Runs examples in the current folder, and in this process where it can."""

    def __init__(self, capfd):
        self.capfd = capfd
        self.served = Path("workspace")
        self.variables = {"TOKEN": "a-token-for-the-examples"}

    def run(self, example):
        if example.language == "python":
            self.capfd.readouterr()
            exec(example.code, {})
            return self.capfd.readouterr().out
        return self.command(moved_to_this_week(example.code))

    def command(self, line):
        match shlex.split(line):
            case ["tagdrift", "--workspace", root, "serve"]:
                self.served = Path(root)
                return ""
            case ["tagdrift", *arguments]:
                with patch.dict(os.environ):  # a command names its workspace there, for its flows
                    outcome = run_in_process(self.capfd, arguments)
                assert outcome.status == 0, outcome.err
                return outcome.err + outcome.out
            case ["curl", *_]:
                return self.curl(line)
        return subprocess.check_output(line, shell=True, text=True)

    def curl(self, line):
        request = CURL.parse_args(shlex.split(Template(line).substitute(self.variables))[1:])
        token = self.variables["TOKEN"] if "$TOKEN" in line else None
        with running(self.served.resolve(), token=token) as client:
            response = client.request(
                "POST" if request.body else "GET",
                urlsplit(request.url).path,
                headers=dict(header.split(": ") for header in request.headers),
                content=request.body,
            )
        assert response.is_success, response.text
        if "id" in response.json():
            self.variables["ID"] = response.json()["id"]
        return response.text


@pytest.fixture
def default_encoder():
    """Fetched into the hub's cache by another process, since this one is offline."""
    fetch = subprocess.run(
        [sys.executable, "-c", FETCH], env=CLEAN_ENVIRONMENT, capture_output=True, text=True
    )
    if "could not be fetched" in fetch.stderr:
        pytest.skip("needs the default encoder, which could not be fetched from Hugging Face")
    assert fetch.returncode == 0, fetch.stderr


def test_the_examples_print_what_the_docs_show(
    default_encoder, prefect_url, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TAGDRIFT_PREFECT__API_URL", prefect_url)
    # On a Monday, last week would not be overdue yet.
    monkeypatch.setattr(background, "_TIME_FOR_THE_WEEKLY_RUN", timedelta(0))
    examples = [example for page in PAGES for example in examples_on(PROJECT / page)]
    # Last, or the README's `run` would spend a quarter of this test on scoring every week again.
    examples.sort(key=lambda example: example.code.startswith("tagdrift erase"))

    terminal, wrong = Terminal(capfd), []
    for example in examples:
        if example.code in INSTEAD:
            terminal.command(INSTEAD[example.code])
            continue
        printed = terminal.run(example)
        is_stale = this_week().shifted(-1) not in Workspace.at("workspace").weeks()
        if not agrees(example.shown, printed, TOLERANCE_WHILE_STALE if is_stale else TOLERANCE):
            wrong.append(f"$ {example.code}\nThe docs:\n{example.shown}\nThe output:\n{printed}")
    assert not wrong, "\n".join(wrong)

    times = [this_week().start + timedelta(hours=hours) for hours in range(0, 7 * 24, 6)]
    answers = tagdrift.open("tagdrift-demo").suggest([EXAMPLE] * len(times), top=1, at=times)
    assert {best.hashtag for (best,) in answers} == {"SourdoughSunday"}


@pytest.mark.parametrize(
    ("printed", "is_right"),
    [
        ("2031-W07  12 posts  1.2 MB\nand more\n0.85 #Bread", True),
        ("2026-W45 12 posts 635 kB 0.90 #Cake", False),
        ("2026-W45 12 posts 635 kB 0.60 #Bread", False),
        ("2026-W45 13 posts 635 kB 0.90 #Bread", False),
        ("2026-W45 12 posts 635 kB 0.90 #Bread 0.05 #Cake", False),
        ("", False),
    ],
)
def test_only_what_varies_may_differ(printed, is_right):
    assert agrees("2026-W45 12 posts 635 kB\n...\n0.9 #Bread", printed, TOLERANCE) == is_right
