"""Hashtag suggestions that stay right as hashtags change."""

import os
from typing import TYPE_CHECKING

from tagdrift.errors import TagdriftError

if TYPE_CHECKING:
    from tagdrift.serving.suggester import Suggester

__all__ = ["TagdriftError", "open"]


def open(workspace: str | os.PathLike[str]) -> "Suggester":
    """The suggester of a workspace: `tagdrift.open("workspace").suggest(["a text"])`."""
    from tagdrift.serving.suggester import Suggester

    return Suggester(workspace)
