"""Which rows are one post: when a file is read again, and within a week."""

import json

import polars as pl
import pytest

from tagdrift.evaluation.splits import without_held_out
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stage_list import first_stale_stage
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.tables import load_posts
from tagdrift.weeks import Week

X_ID = "1346400000000123456"


def arrive(workspace, *lines, name="export.csv", header="id,created_at,author,text", end="\n"):
    (workspace.root / "inbox" / name).write_text("\n".join([header, *lines]) + end)
    assert not hydrate_sources(workspace)


def stored(workspace):
    state = WorkspaceState(workspace)
    return sorted(
        row
        for week in state.weeks
        for key, hydrated in state.rows(week).items()
        for row in load_posts(workspace.source(key), hydrated, week).rows()
    )


def texts(workspace):
    return sorted(row[4] for row in stored(workspace))


@pytest.mark.parametrize(
    ("again", "left"),
    [
        ("7,2021-01-12 09:00,ben,next #a", ["first #a", "next #a"]),
        ("7,2021-01-12 09:00,ben,no sign", ["first #a"]),
        ("7,2021-01-12 09:00,ben,first #a", ["first #a", "first #a"]),
        ("7,2021-01-05 09:00,ann,mended #a", ["mended #a"]),
        ("7,2021-01-05 09:00,ann,no sign", []),
        ("7,2021-01-12 09:00,ann,first #a", ["first #a"]),
        ("8,2021-01-05 09:00,ann,first #a", ["first #a"]),
    ],
)
def test_a_numbered_row_replaces_only_its_former_self(workspace, again, left):
    arrive(workspace, "7,2021-01-05 09:00,ann,first #a")
    arrive(workspace, again)
    assert texts(workspace) == left


def test_a_platforms_id_replaces_its_row_under_any_spelling(workspace):
    arrive(workspace, f"x{X_ID},2021-01-05 09:00,ann,first #a")
    arrive(workspace, f"{X_ID},2021-01-12 09:00,ben,other #a")
    assert texts(workspace) == ["other #a"]


def test_bare_dates_tell_a_correction_from_another_export(workspace):
    def export(*said):
        arrive(workspace, *(f"{n},2021-01-05,,{text}" for n, text in enumerate(said)))

    export("a #x", "b #x", "c #x", "d #x")
    export("a #x", "b #x", "mended #x", "no sign")
    assert texts(workspace) == ["a #x", "b #x", "mended #x"]
    export("e #x", "f #x", "no sign")
    assert texts(workspace) == ["a #x", "b #x", "e #x", "f #x", "mended #x"]


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_a_week_drops_only_true_repeats(workspace, zone):
    workspace = workspace.save_settings(lambda _: {"read.timezone": zone})
    firsts = ["1,2021-01-05 09:00,ann,a #x", "2,2021-01-05 10:00,ann,b #x"]
    firsts += ["3,2021-01-05 11:00,ann,c #x", "4,2021-01-06,,d #x"]
    arrive(workspace, *firsts, "1,2021-01-07 09:00,ann,e #x", f"x{X_ID},2021-01-08,ann,f #x")
    seconds = ["2,2021-01-05 10:00,ann,b too #x", "3,2021-01-06 11:00,ann,c #x"]
    arrive(workspace, *seconds, "4,2021-01-06,,g #x", f"ID:{X_ID},2021-01-09,,h #x", name="b.csv")
    FILTER.run(workspace, week := Week("2021-W01"))
    filtered = FILTER.result(WorkspaceState(workspace), week)
    posts = load_posts(workspace.week(week), filtered)
    assert list(posts["id"]) == ["1", "2", "3", "4", "4", "1", f"x{X_ID}"]
    assert filtered.dropped == {"duplicate_id": 3}


@pytest.mark.parametrize("post_id", [X_ID, "120"])
@pytest.mark.parametrize("last", ["id", "created_at", "author", "text", "json"])
def test_a_half_copied_file_leaves_nothing_once_it_is_whole(workspace, post_id, last):
    posts = [
        {"id": "12", "created_at": "2021-01-05 09:00:01", "author": "ben", "text": "be #x"},
        {"id": post_id, "created_at": "2021-01-19 09:10:11", "author": "ann", "text": "ba #xyz"},
    ]
    names = sorted(posts[0], key=last.__eq__)
    lines = [",".join(names), *(",".join(map(post.get, names)) for post in posts)]
    whole = "\n".join(map(json.dumps, posts) if last == "json" else lines)
    path, states = workspace.root / "inbox/export", []
    path = path.with_suffix(".jsonl" if last == "json" else ".csv")
    for text in (whole[:-1], whole[:-10], whole):
        path.write_text(text)
        assert not hydrate_sources(workspace)
        states.append(stored(workspace))
    assert states[0] != states[-1]
    assert sorted((row[0], f"{row[1]:%F %T}", row[2], row[4]) for row in states[-1]) == sorted(
        tuple(post.values()) for post in posts
    )


def test_held_out_posts_that_share_a_number_are_all_scored():
    posts = pl.DataFrame({"id": [str(n % 20) for n in range(60)], "text": map(str, range(60))})
    train, held_out = without_held_out(posts, 0.3)
    assert 0 < held_out.height == 60 - train.height


def test_a_week_that_format_1_thinned_by_id_is_filtered_again(workspace):
    arrive(workspace, "1,2021-01-05 09:00,ann,a #x", "1,2021-01-05 09:00,ann,a #x")
    FILTER.run(workspace, week := Week("2021-W01"))
    assert first_stale_stage(WorkspaceState(workspace), week).name == "encode"
    workspace.week(week).amend(
        "filter", FILTER.result(WorkspaceState(workspace), week), by_id_alone=True
    )
    assert first_stale_stage(WorkspaceState(workspace), week).name == "filter"
