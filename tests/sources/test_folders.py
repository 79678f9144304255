"""A data set's folder often holds a table that is no posts, such as a list of its files."""

import pytest
from support.invented_files import IDS, V1, lines

from tagdrift.errors import SourceError
from tagdrift.pipeline.configure import Reconfiguration
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.intake.preview import kept_posts
from tagdrift.pipeline.state import WorkspaceState


@pytest.fixture
def folder(saved):
    saved("file,licence\nposts,MIT\n", "dump/about.csv")
    return saved(lines(V1), "dump/posts").parent


def test_a_preview_shows_the_other_files_before_it_fails(folder, workspace):
    batches = kept_posts([str(folder)], workspace)
    assert next(batches)["id"].to_list() == IDS[:1]
    with pytest.raises(SourceError, match=r"about\.csv holds no posts"):
        next(batches)


def test_the_other_files_are_read_and_the_refusal_stands(workspace, folder):
    workspace = Reconfiguration.of(workspace, [str(folder)]).apply()
    assert WorkspaceState(workspace).weeks == ["2021-W10"]
    (error,) = hydrate_sources(workspace)
    assert "about.csv" in error.cause


def test_a_folder_of_refused_files_is_not_added(workspace, folder):
    (folder / "posts").unlink()
    with pytest.raises(SourceError, match=r"about\.csv holds no posts"):
        Reconfiguration.of(workspace, [str(folder)]).apply()
