"""A source that is read again, perhaps in another way, doubles, loses and revives no post."""

import json

import polars as pl
import pytest
from support.workspaces import configure

from tagdrift.ledger.requests import queue
from tagdrift.pipeline.intake.files import unread_files
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.privacy.erasure.carry_out import carry_out
from tagdrift.storage.tables import load_posts

X_ID = 1346400000000123456


def stored(workspace):
    state = WorkspaceState(workspace)
    files = [(workspace.source(key), file) for key, file in state.hydrated.items()]
    weeks = (load_posts(store, file, week) for store, file in files for week in file.kept)
    return pl.concat(weeks).sort("created_at", "text", "author")


def read(workspace, *lines, name="posts.csv", end="\n", **settings):
    if lines:
        (workspace.root / "inbox" / name).write_text("\n".join(lines) + end)
    workspace = configure(workspace, **{f"read__{key}": value for key, value in settings.items()})
    assert not hydrate_sources(workspace)
    return stored(workspace)


def erase(workspace, post_id):
    assert carry_out(workspace, queue(workspace, [post_id]), lambda *_: 0).verified


@pytest.mark.parametrize("time", [" 09:00", ""])
@pytest.mark.parametrize("ids", [("none", "none"), ("row", "row"), ("row", "status")])
def test_an_erased_post_stays_out_once_its_author_is_found(workspace, time, ids):
    rows = [f"1,{X_ID},2021-01-05{time},ann,a #x", f"2,{X_ID + 1},2021-01-05{time},ben,b #x"]
    unsigned = {"id": ids[0], "author": "none"}
    posts = read(workspace, "row,status,date,who,text", *rows, columns=unsigned)
    erase(workspace, posts["id"][0])
    posts = read(workspace, columns={"id": ids[1], "author": "who"})
    assert posts.select("author", "text").rows() == [("ben", "b #x")]


def test_another_authors_post_of_that_day_and_text_stays(workspace):
    rows = ["id,date,who,text", "1,2021-01-05,ann,a #x", "2,2021-01-05,ben,a #x"]
    read(workspace, *rows, columns={"author": "none"})
    erase(workspace, "1")
    assert read(workspace, columns={"author": "who"})["author"].to_list() == ["ben"]


def test_an_erased_post_stays_out_once_its_accounts_id_is_found(workspace):
    rows = ["2021-01-05,ann,a #x,11", "2021-01-05,ben,a #x,12"]
    posts = read(workspace, "date,author,text", *(row[:-3] for row in rows))
    erase(workspace, posts["id"][0])
    assert read(workspace, "date,author,text,author_id", *rows)["author"].to_list() == ["ben"]


def test_a_folder_stores_each_post_once_as_it_grows_and_shrinks(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr("tagdrift.sources.files.MANY_FILES", 4)
    (folder := tmp_path / "posts").mkdir()
    workspace = configure(workspace, sources=[str(folder)])
    for count in range(1, 7):
        post = {"created_at": f"2021-01-05 09:0{count}", "text": f"post {count} #x"}
        (folder / f"{count}.json").write_text(json.dumps(post))
        assert len(read(workspace)) == count
    for number in (1, 2, 4):
        (folder / f"{number}.json").unlink()
    assert len(read(workspace)) == 6
    state = WorkspaceState(workspace)
    assert (len(state.hydrated), unread_files(state)) == (4, [])
