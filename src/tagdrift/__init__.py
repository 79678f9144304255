"""Hashtag suggestions that stay right as hashtags change."""

import os
from typing import TYPE_CHECKING

from tagdrift.errors import TagdriftError

if TYPE_CHECKING:
    from tagdrift.api.building import Posts
    from tagdrift.api.workspace import OpenWorkspace

__all__ = ["TagdriftError", "build", "open"]


def build(
    posts: "Posts", workspace: str | os.PathLike[str], *, encoder: str | None = None
) -> "OpenWorkspace":
    """Adds posts to a workspace, builds it as `tagdrift run` does, and opens it.

    `posts` is a pandas or Polars frame, or one or more files, folders or globs.
    """
    from tagdrift.api.building import build_workspace

    build_workspace(posts, workspace, encoder)
    return open(workspace)


def open(workspace: str | os.PathLike[str]) -> "OpenWorkspace":
    """For suggestions, frames and reports: `tagdrift.open("workspace").suggest(["a text"])`."""
    from tagdrift.api.workspace import OpenWorkspace

    return OpenWorkspace(workspace)
