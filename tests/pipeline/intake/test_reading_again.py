"""A source that is read again, perhaps in another way, doubles, loses and revives no post."""

import json

import polars as pl
import pytest
from support.invented_exports import POSTS, each
from support.invented_files import table
from support.workspaces import configure

from tagdrift.api import building
from tagdrift.ledger.entries import read_ledger
from tagdrift.ledger.requests import queue
from tagdrift.pipeline.intake.files import unread_files
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.privacy.erasure.carry_out import carry_out
from tagdrift.privacy.inbox import inbox_files_with_erased
from tagdrift.sources.guessing.messages import Ambiguous
from tagdrift.sources.reader import read_rows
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


def give(workspace, **columns):
    building._store(pl.LazyFrame(columns), workspace)
    return stored(workspace)


@pytest.mark.parametrize(
    "later",
    [
        ("2024-03-04", "anna_k", "Good morning #FoggyDay"),
        ("2024-03-04", "ann", "Good morning #Fog again"),
        ("2024-04-03", "ann", "Good morning #Fog"),
    ],
)
def test_a_later_frame_replaces_no_other_post(workspace, later):
    for date, author, text in [("2024-03-04", "ann", "Good morning #Fog"), later]:
        posts = give(workspace, date=[date], author=[author], text=[text])
    assert len(posts) == 2


def test_only_the_row_that_ended_its_file_may_have_been_cut(workspace):
    header, ann, ben = "date,author,text", "2021-01-05,ann,a #x", "2021-01-05,ben,b #x"
    read(workspace, header, ann, ben, end="")
    assert read(workspace, header, ann + "y", ben + "y")["text"].to_list() == [
        "a #x",
        "a #xy",
        "b #xy",
    ]


def test_a_derived_id_moves_with_a_corrected_order_of_dates(workspace):
    read(workspace, "date,author,text", "04/03/2021,ann,a #x", date_order="month-first")
    assert read(workspace, date_order="day-first")["created_at"].dt.month().to_list() == [3]


def test_each_frame_is_guessed_afresh_and_a_thin_one_doubles_nothing(workspace):
    posts = pl.DataFrame(each(lambda p: {"date": p.iso, "ownerUsername": p.author, "text": p.text}))
    give(workspace, date=["2020-01-05"], text=["Nothing but some plain words"], label=["Billing"])
    rich = give(workspace, **posts.with_columns(label=pl.lit("Billing")).to_dict())
    assert rich["spellings"].to_list()[1:] == each(lambda p: [p.hashtag])
    assert give(workspace, **posts.head(1).to_dict()).equals(rich)


def test_a_thin_frame_keeps_the_author_column_of_the_one_before(workspace):
    posts = pl.DataFrame(each(lambda p: {"date": p.iso, "name": p.author, "text": p.text}))
    more = posts.with_columns(text="Again: " + pl.col("text"))
    rich = give(workspace, **pl.concat([posts, more]).to_dict())
    assert not rich["author"].null_count()
    for _ in range(2):
        assert give(workspace, **posts.head(1).to_dict()).equals(rich)


def test_a_backup_reads_a_grown_inbox_file_as_it_was_read(workspace):
    rows = each(lambda p: {"when": p.iso, "a": p.text, "b": ""})
    posts = read(workspace, table(rows[:2]))
    read(workspace, table([*rows[:2], *(row | {"b": f"So, {row['a']}"} for row in rows[2:] * 9)]))
    path = workspace.root / "inbox/posts.csv"
    with pytest.raises(Ambiguous):
        list(read_rows(path, workspace.settings.read))
    erase(workspace, posts["id"][0])
    assert inbox_files_with_erased(workspace, read_ledger(workspace).erased) == [path]


def test_a_post_stays_out_by_an_id_that_is_no_longer_taken_for_its_own(workspace):
    erase(workspace, "2")  # a tombstone of the id alone, as in format 1
    rows = each(lambda p: {"date": p.iso, "text": p.text, "url": f"https://x.com/a/status/{p.id}"})
    posts = read(workspace, table([row | {"id": n} for n, row in enumerate(rows, 1)]))
    assert posts["id"].to_list() == [post.id for post in POSTS if post is not POSTS[1]]
    assert inbox_files_with_erased(workspace, read_ledger(workspace).erased)
