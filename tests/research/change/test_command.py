import gzip
import json
from xml.etree import ElementTree

import polars as pl
import pytest
from prefect.artifacts import Artifact
from support.change_texts import SWAPPED, TARGETS, invent_texts, write_texts
from support.erasing import erase
from support.forensics import files_with
from support.invented_posts import invent_posts
from support.mlflow_runs import active_runs, client_of
from support.workspaces import build, configure, deliver

from tagdrift.flows.change import change as change_flow
from tagdrift.operations.prune import prune_weeks
from tagdrift.research.change.contextual import UsageEncoder
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.reports import stored_changes
from tagdrift.weeks import Week

WORDS = ["--words", ",".join(TARGETS)]


def summary():
    return Artifact.get("latest-run").data


def test_two_files_give_a_ranking_a_report_and_vectors_for_the_next_method(
    change, files, tmp_path, monkeypatch
):
    rows = change(*files, *WORDS, "--json", "--out", tmp_path / "report.html").rows
    assert {row["word"] for row in rows[:2]} == set(SWAPPED)
    # The words of their two topics have new company, and the others have not.
    assert {row["word"] for row in rows if row["p_value"] < 0.05} == set(TARGETS[:4])
    assert [row["score"] for row in rows] == sorted((row["score"] for row in rows), reverse=True)
    page = (tmp_path / "report.html").read_text()
    assert f"<mark>{SWAPPED[0]}</mark>" in page
    assert page.count("<svg") == 12

    monkeypatch.delattr(UsageEncoder, "encode")
    assert "4 of 16 changed" in change(*files, *WORDS, "--method", "means").out


def test_words_that_cannot_be_scored_are_listed_as_such(change, tmp_path):
    common = [f"<script> mask {text}" for text in invent_texts(0, 30)]
    earlier = write_texts(
        tmp_path / "a.txt", [*common, *(f"pager {n}" for n in range(30)), "odd boom"]
    )
    later = write_texts(
        tmp_path / "b.txt", [*common, *(f"zoom boom {n}" for n in range(30)), "odd 2"]
    )
    rows = change(earlier, later, "--json", "--out", tmp_path / "report.html").rows
    assert {row["word"]: (row["status"], row["score"] is None) for row in rows} == {
        "mask": ("scored", False),
        "script": ("scored", False),
        "zoom": ("new", True),
        "pager": ("gone", True),
        "boom": ("rising", True),
        "odd": ("rare", True),
    }
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert "<dt>Rose</dt>\n<dd><bdi>boom</bdi>&nbsp;<small>1→30" in page
    (row,) = change(earlier, later, "--words", "never", "--json", "--out", tmp_path / "out").rows
    assert "<h2" not in (tmp_path / "out/report.html").read_text()  # no section is empty
    assert (row["status"], row["score"], row["p_value"]) == ("absent", None, None)


def test_a_list_of_words_loses_none_and_like_named_files_keep_their_results(change, tmp_path):
    paths = [tmp_path / year / "posts.txt" for year in ("2019", "2020", "2021")]
    for seed, path in enumerate(paths):
        path.parent.mkdir()
        write_texts(path, [f"word {text}" for text in invent_texts(seed, 200)])
    for pair, listing in ((paths[:2], "aa\nword\n\nAA\n???"), (paths[1:], "aa, word, AA, ???")):
        (tmp_path / "targets").write_text(listing)
        rows = change(
            *pair, "--words", tmp_path / "targets", "--method", "procrustes", "--json"
        ).rows
        scores = {row["word"]: row["score"] for row in rows}
        assert set(scores) == {"aa", "word", "???"}  # two spellings count once
        assert scores["aa"] is not None
    assert change(*pair, "--words", "???", "--json").rows[0]["status"] == "absent"
    kept = stored_changes(Workspace.open(tmp_path / "workspace"))
    assert len(kept) == 3
    assert "2019/posts.txt to 2020/posts.txt" in {
        changed.parameters["periods"] for _, changed in kept
    }


def usages_of(files, names=("earlier", "later")):
    return [
        {"word": f"{word}_nn", "period": name, "text": text, "start": at, "end": at + 2, "more": 1}
        for name, path in zip(names, files, strict=True)
        for text in path.read_text().splitlines()[:200]
        for word in TARGETS
        if (at := text.find(word)) >= 0
    ]


def write_lines(path, rows):
    path.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    return path


def test_marked_usages_are_scored_against_gold_however_it_is_saved(change, files, tmp_path):
    usages = write_lines(tmp_path / "usages.jsonl.gz", usages_of(files, (990, "2020")))
    rows = [(f"{word}_nn", *((0.9, 1) if word in SWAPPED else (0.1, 0))) for word in TARGETS]
    forms = [
        "word\tgraded\tbinary\n" + "\n".join(f"{w}\t{g}\t{b}" for w, g, b in rows),
        "\n".join(f"{w},{g},{b}" for w, g, b in rows),
        "\ufeffOur gold\r\n\r\nBinary;Word;Graded\r\n"
        + "\r\n;;\r\n".join(f"{b};{w};{g}".replace(".", ",") for w, g, b in rows),
    ]
    for form in forms:
        (tmp_path / "gold.csv").write_text(form)
        done = change("--usages", usages, "--gold", tmp_path / "gold.csv")
        assert "on 16 words: rho 0.574 (" in done.out
        assert "(majority 0.875)" in done.out


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"end": 99}, "line 3, marks"),
        ({"start": -1}, "line 3, marks"),
        ({"text": None}, "line 3, is not a usage"),
        ({"period": "third"}, "has 3 periods"),
    ],
)
def test_a_bad_usage_is_named_and_leaves_no_workspace(change, files, tmp_path, fault, cause):
    rows = usages_of(files)
    rows[2] |= fault
    done = change("--usages", write_lines(tmp_path / "usages.jsonl.gz", rows))
    assert done.status == 1
    assert cause in done.err
    assert not (tmp_path / "workspace").exists()


@pytest.fixture
def moved(orchestrated, reader):
    """In the last two weeks #Topic0 and #Topic1 trade their posts, and #Topic2 is renamed."""
    later = invent_posts("2021-W03..2021-W04", per_week=64)
    renamed = {"#Topic0": "#Topic1", "#Topic1": "#Topic0", "#Topic2": "#ZuqBorn"}
    for row in later:
        row["text"] = " ".join(renamed.get(word, word) for word in row["text"].split())
        if "#Topic3" in row["text"]:
            row |= {"author": "one", "text": row["text"] + " #ZuqOwn"}
    later[0]["text"] += " #Topic2"  # one straggler does not hide a death
    workspace = configure(orchestrated, change__model=str(reader), knn__ranker="frequency")
    deliver(workspace, invent_posts("2021-W01..2021-W02", per_week=64) + later)
    build(workspace)
    return workspace, later


def test_hashtags_from_the_command_the_flow_and_the_week_until_an_erasure(moved, tagdrift_command):
    workspace, later = moved
    periods = "2021-W01..2021-W02", "2021-W03..2021-W04"
    rows = tagdrift_command("change", "hashtags", *periods, "--json").rows
    assert {row["hashtag"] for row in rows if (row["p_value"] or 1) < 0.01} == {"topic0", "topic1"}
    assert {row["hashtag"] for row in rows[:2]} == {"topic0", "topic1"}
    unscored = {row["hashtag"]: row["status"] for row in rows if row["score"] is None}
    assert unscored.items() >= {"zuqborn": "new", "zuqown": "new", "topic2": "rare"}.items()
    ((store, changed),) = stored_changes(workspace)
    assert "<mark>#Topic0</mark>" in store.path(changed, "report").read_text()
    quotes = pl.read_csv(store.path(changed, "tables/quotes.csv")).filter(period=periods[1])
    assert set() < set(quotes["text"]) <= {row["text"] for row in later}
    assert "does not end before" in tagdrift_command("change", "hashtags", *periods[::-1]).err

    assert summary().startswith(f"## change hashtags {periods[1]} to {periods[0]} failed")
    change_flow(*periods, "hashtags", "apd")
    assert "- new: 2" in summary()
    runs = active_runs(client_of(workspace), "tagdrift-change").values()
    assert sorted(run.data.params["method"] for run in runs) == ["apd", "means"]
    assert {run.data.metrics["new"] for run in runs} == {2}
    store = workspace.state("mlflow")
    assert {name.rpartition("/")[2] for name in files_with(store, ["zuqborn"])} >= {
        "ranking.json",
        "changed-hashtags.json",
    }
    assert not files_with(store, ["zuqown", later[0]["text"][:20]])  # one author's, and a text
    plots = (ElementTree.parse(path).getroot() for path in store.rglob("moved-hashtags.svg"))
    assert any("* #topic0" in plot.itertext() for plot in plots)

    rows = tagdrift_command("change", "words", *periods, "--words", "#TOPIC0,topic0", "--json").rows
    uses = [(row["word"], row["status"], row["earlier"], row["later"]) for row in rows]
    assert uses == [("#TOPIC0", "scored", 16, 16), ("topic0", "absent", 0, 0)]
    assert len(stored_changes(workspace)) == 3
    erase(workspace, [row["id"] for row in later if "#ZuqBorn" in row["text"]])
    assert not [store for store in workspace.studies() if store.data_files()]
    assert not files_with(workspace.root / "state", ["zuqborn"])

    tagdrift_command("change", "hashtags", *periods)
    prune_weeks(workspace, [Week("2021-W01")])
    assert not stored_changes(workspace)
