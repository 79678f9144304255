import uuid

import pandas as pd
import polars as pl
import pytest
from support.invented_posts import invent_posts, text_about, write_posts

import tagdrift
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState

POSTS = invent_posts("2021-W01")


def test_frames_and_paths_build_one_workspace_and_leave_no_copy(orchestrated, tmp_path):
    root, frame = orchestrated.root, pd.DataFrame(POSTS[:20]).drop(columns="id")
    frame = frame.assign(created_at=pd.to_datetime(frame["created_at"]), other=uuid.uuid4())
    suggester = tagdrift.build(frame.set_index("created_at"), root)
    assert suggester.suggest([text_about(3)])[0][0].hashtag == "Topic3"
    tagdrift.build(pl.DataFrame(POSTS[10:30]).drop("id").lazy(), root)
    tagdrift.build([write_posts(tmp_path / "more.csv", POSTS[30:])], root)
    filtered = FILTER.result(WorkspaceState(orchestrated), "2021-W01")
    assert (filtered.rows_in, filtered.posts) == (40, 40)
    assert not list((root / "inbox").iterdir())


@pytest.mark.parametrize(
    ("posts", "message"),
    [(pd.DataFrame({"foo": [1, "a"]}), "holds no posts"), (POSTS, "Give a pandas or Polars")],
)
def test_what_holds_no_posts_is_refused_and_leaves_nothing(tmp_path, posts, message):
    with pytest.raises(tagdrift.TagdriftError, match=message):
        tagdrift.build(posts, tmp_path / "new")
    assert not (tmp_path / "new").exists()
