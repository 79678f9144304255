"""Real data that cannot be committed. Tests that need it skip where it is absent."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("TAGDRIFT_TEST_DATA", Path(__file__).parents[3] / "shared"))


def shared_file(name):
    path = FOLDER / name
    if not path.exists():
        pytest.skip(f"{name} is not under TAGDRIFT_TEST_DATA")
    return path
