"""Erasing under ids that no platform issued, and under ids that were cut or respelt."""

import re
from functools import partial

import polars as pl
import pytest
from support.forensics import files_with
from support.id_lists import deliver_ids, outcomes

from tagdrift.ledger.id_files import read_id_file
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.ledger.own_ids import AmbiguousId
from tagdrift.ledger.requests import queue, tombstones_for
from tagdrift.ledger.tombstones import Tombstones, hashes_in
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stages.filter import FILTER, has_posts
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.privacy.erasure.carry_out import carry_out
from tagdrift.storage.tables import load_posts
from tagdrift.weeks import Week

X_ID, OTHER = "1346400000000123456", "1346400000000987654"
SPELLINGS = [X_ID, f"x{X_ID}", f"ID:{X_ID}", f"tag:search.twitter.com,2005:{X_ID}", f"{X_ID}L"]
HEADER, ID_LAST = "id,created_at,author,text", "created_at,author,text,id"
WEEK = Week("2021-W01")


def arrive(workspace, *lines, name="export.csv", header=HEADER, end="\n"):
    (workspace.root / "inbox" / name).write_text("\n".join([header, *lines]) + end)
    assert not hydrate_sources(workspace)
    for week in WorkspaceState(workspace).weeks:
        FILTER.run(workspace, week)


def erase(workspace, ids=(), authors=()):
    done = carry_out(workspace, queue(workspace, ids, authors), lambda *_: 0)
    assert done.verified
    return done


def posts_of(workspace, week=WEEK):
    return load_posts(workspace.week(week), FILTER.result(WorkspaceState(workspace), week))


def texts(workspace):
    state = WorkspaceState(workspace)
    weeks = filter(partial(has_posts, state), state.weeks)
    return sorted(text for week in weeks for text in posts_of(workspace, week)["text"])


@pytest.mark.parametrize("time", [" 09:00", ""])
def test_the_only_row_7_is_erased_and_next_weeks_is_kept(workspace, time):
    arrive(workspace, secret := f"7,2021-01-05{time},,zuqmark #x", f"8,2021-01-05{time},,a #x")
    tombstones = tombstones_for(workspace, ["7"], [])
    hashes = hashes_in(tombstones.key, posts_of(workspace))
    assert set(hashes["row"].filter(tombstones.contains(hashes["hash"].to_numpy()))) == {
        0
    }  # as served
    assert [erase(workspace, ["7"]).posts for _ in ("asked", "and again")] == [1, 0]
    arrive(workspace, f"7,2021-01-12{time},,next #x", secret)
    assert texts(workspace) == ["a", "next"]
    assert not files_with(workspace.root, ["zuqmark"])


def test_an_id_of_several_posts_lists_a_name_for_each(workspace, tagdrift_command, tmp_path):
    rows = ["7,2021-01-05 09:00,ann,a #x", "7,2021-01-12 09:00,ann,b #x"]
    rows += ["7,2021-01-13,ann,c #x", "7,2021-01-13,ann,d #x"]
    arrive(workspace, *rows)
    refused = tagdrift_command("--workspace", workspace.root, "erase", "7", "--yes")
    assert refused.status == 1
    assert not ledger_manifest(workspace).files
    names = re.findall(r"^  (7@\S+)  ann  ([a-d])$", refused.err, re.MULTILINE)
    assert names[1] == ("7@2021-01-12T09:00:00Z", "b")
    with pytest.raises(AmbiguousId, match="shared by 2 posts") as error:
        queue(workspace, ["7@2021-01-13T00:00:00Z"])
    assert "01-13" not in str(error.value)

    left = {"a", "b", "c", "d"}
    for name, text in names[1:]:
        (tmp_path / "ids").write_text(f"{name}\n{X_ID}\n{OTHER}\n")
        assert erase(workspace, read_id_file(workspace, tmp_path / "ids")).posts == 1
        assert erase(workspace, [name]).outcome == "nothing_matched"
        left.remove(text)
        assert set(texts(workspace)) == left
    assert left == {"a"}


def test_a_file_of_posts_names_each_exactly(workspace, tmp_path):
    rows = ["7,2021-01-05 09:00,ann,a #x", "7,2021-01-13,ann,b #x", "7,2021-01-13,ann,c #x"]
    arrive(workspace, *rows, "7,2021-01-06 09:00,ann,d #x")
    later = "9,2021-01-19 09:00,ann,e #x"
    listed = [row.replace(",ann", "") for row in (*rows[:2], later)]
    (tmp_path / "ids").write_text("\n".join(["id,created_at,text", *listed]))
    assert erase(workspace, read_id_file(workspace, tmp_path / "ids")).posts == 2
    arrive(workspace, later, "9,2021-01-20 09:00,ann,f #x")
    assert texts(workspace) == ["c", "d", "f"]


def test_an_id_that_only_looks_timed_is_taken_as_it_is(workspace):
    arrive(workspace, "ann@2021-01-05T09:00:00Z,2021-01-05 09:00,ann,a #x")
    assert erase(workspace, ["ann@2021-01-05T09:00:00Z"]).posts == 1


@pytest.mark.parametrize("given", SPELLINGS)
def test_each_spelling_of_an_id_matches_the_others(workspace, given, tmp_path):
    (tmp_path / "ids").write_text(f"{given}\n17\n18\n")
    tombstones = tombstones_for(workspace, read_id_file(workspace, tmp_path / "ids"), [])
    rows = pl.DataFrame({"id": [*SPELLINGS, f"x{OTHER}", "x17"]})
    assert tombstones.matches(rows).arg_true().to_list() == list(range(len(SPELLINGS)))


def test_what_an_earlier_ledger_hashed_is_still_excluded():
    link = "https://x.com/ann"
    tombstones = Tombstones.of("key", [pl.Series([f"post x{X_ID}", "post 7", f"handle {link}"])])
    rows = pl.DataFrame({"id": [f"x{X_ID}", "7", "8", "9"], "author": [None, None, link, None]})
    assert tombstones.matches(rows).to_list() == [True, True, True, False]


def test_a_post_stays_out_under_any_id_and_its_echo_stays(workspace):
    said = "2021-01-05 09:00:07,ann,zuqmark #x"
    arrive(workspace, f"{X_ID},{said}", f"copy-1,{said}")
    erase(workspace, [X_ID])
    assert not files_with(workspace.root, ["zuqmark"])
    arrive(workspace, f"copy-2,{said}", f"{OTHER},{said.replace('ann', 'ben')}", name="b.csv")
    assert list(posts_of(workspace)["id"]) == [OTHER]


@pytest.mark.parametrize(
    "spellings",
    [
        ["Ann", "https://twitter.com/ann", "x.com/ANN/?lang=en", "@ann"],
        ["ann.example", "https://bsky.app/profile/ann.example"],
        ["ann@toot.example", "https://toot.example/@Ann", "https://toot.example/users/ann"],
    ],
)
def test_each_spelling_of_an_author_matches_the_others(workspace, spellings):
    rows = pl.DataFrame({"author": [*spellings, "https://twitter.com/anne"]})
    for given in spellings:
        assert tombstones_for(workspace, [], [given]).matches(rows).sum() == len(spellings)


@pytest.mark.parametrize(
    ("above", "whole", "kept"), [(OTHER, X_ID, 18), (OTHER, X_ID, 2), ("119", "120", 2)]
)
def test_a_post_is_erased_while_its_id_is_still_cut(workspace, above, whole, kept):
    rows = [f"2021-01-05,,a #x,{above}", f"2021-01-05,,zuqmark #x,{whole}"]
    arrive(workspace, rows[0], rows[1][: kept - len(whole)], header=ID_LAST, end="")
    assert erase(workspace, [whole]).posts == 1
    assert not files_with(workspace.root, ["zuqmark"])
    arrive(workspace, *rows, header=ID_LAST)
    assert texts(workspace) == ["a"]


@pytest.mark.parametrize(("ids", "given"), [((6, 7), "71"), ((100, 13), X_ID), ((130, 13), "130")])
def test_a_whole_last_row_is_not_taken_for_a_cut_one(workspace, ids, given):
    rows = (f"2021-01-05 09:00,,n{number} #x,{number}" for number in ids)
    arrive(workspace, *rows, header=ID_LAST, end="")
    erase(workspace, [given])
    assert f"n{ids[-1]}" in texts(workspace)


@pytest.mark.parametrize("author", ["ann@toot.example", "https://toot.example/users/ann"])
@pytest.mark.parametrize("is_known", [False, True])
def test_an_authors_listed_links_go_though_never_looked_up(workspace, author, is_known):
    if is_known:
        row = "a,2021-01-05,ann@toot.example,a #x,https://toot.example/users/ann"
        arrive(workspace, row, header=f"{HEADER},author_id")
    theirs = ["https://toot.example/@ann/55", "https://toot.example/users/ann/statuses/56"]
    theirs += ["https://other.example/@ann@toot.example/57"]
    others = ["https://toot.example/@anne/58", "https://other.example/@ann/59"]
    deliver_ids(workspace, theirs + others)
    assert not hydrate_sources(workspace)
    erase(workspace, authors=[author])
    assert set(outcomes(workspace)) == set(others)
    assert not files_with(workspace.root, theirs)


@pytest.mark.parametrize(("above", "whole", "kept"), [([], X_ID, 9), (["99"], "100", 2)])
def test_a_cut_id_with_nothing_longer_above_it_is_found_too(workspace, above, whole, kept):
    rows = [f"2021-01-05,,a #x,{post_id}" for post_id in above]
    arrive(workspace, *rows, f"2021-01-05,,zuqmark #x,{whole[:kept]}", header=ID_LAST, end="")
    assert erase(workspace, [whole]).posts == 1


@pytest.mark.parametrize("ids", [(X_ID, OTHER), ("1", "2")])
@pytest.mark.parametrize("time", ["2021-01-05", "2021-01-05 09:00"])
@pytest.mark.parametrize("erased", [0, 1])
def test_an_authors_other_post_with_the_same_words_stays(workspace, ids, time, erased):
    arrive(workspace, *(f"{name},{time},ann,Vote now #t{n}" for n, name in enumerate(ids)))
    assert erase(workspace, [ids[erased]]).posts == 1
    assert posts_of(workspace)["id"].to_list() == [ids[1 - erased]]
