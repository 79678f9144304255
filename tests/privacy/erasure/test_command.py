import io

import pytest
from support.erasing import SECRET, suggests_secret
from support.forensics import files_with
from support.workspaces import deliver

from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.ledger.requests import queue
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.tracking.reports import REPORT, StudyFiles, report_store

X_ID = "1363000000000123456"


@pytest.fixture
def command(built, tagdrift_command):
    return lambda *arguments: tagdrift_command("--workspace", built.root, *arguments)


def test_it_shows_what_it_matched_and_asks(built, command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\ny\n"))
    refused = command("erase", "--author", "zuqmarkwriter")
    assert refused.status == 1
    assert "Matched 1 post.\n  2021-W02  zuqmarkid  ZuqMarkWriter" in refused.err
    assert suggests_secret(built)
    assert "Erased 1 post of 2021-W02." in command("erase", SECRET["id"]).out
    (again,) = command("erase", SECRET["id"], "--yes", "--json").rows
    assert again["outcome"] == "nothing_matched"


def test_it_names_the_reports_that_would_go(built, command, monkeypatch):
    for store, name in [(report_store(built, "quick"), REPORT), (built.study("a.report"), "job")]:
        with store.writing() as writer:
            files = {"page": writer.add("page.html", lambda file: file.write(b"a page"))}
            writer.publish(name, StudyFiles(fingerprint="", weeks=["2021-W02"], files=files))
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    lines = command("erase", SECRET["id"]).err.splitlines()
    assert [line for line in lines if line.startswith("Made of them")] == [
        "Made of them, and will be deleted: studies/quick.report/report"
    ]


@pytest.mark.parametrize(
    "text",
    [
        "zuqmarkid\n",
        "\ufeffother\r\n\r\n zuqmarkid \r\n",
        "note;ID\nasked by mail;zuqmarkid\n",
        '{"id": "zuqmarkid"}\n',
    ],
)
def test_ids_come_from_a_file_as_users_save_it(command, tmp_path, text):
    (tmp_path / "ids").write_text(text)
    assert command("erase", "--ids", tmp_path / "ids", "--yes", "--json").rows[0]["posts"] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no id"),
        ("id\n\n", "holds no id"),
        (f"{X_ID}\n1.36300E+18\n", "line 2, has an id that a spreadsheet rounded"),
        (f"{X_ID}\n17\n1363000000000120000\n", "line 3, has an id that ends in zeros"),
        (f"{X_ID}\n17\nl8\n", "line 3, is not an id"),
        ("zuqmarkid\nplease erase this\n", "line 2, is not an id"),
        (f"id,note\n{X_ID},a\n,b\n", "line 3, is not an id"),
    ],
)
def test_a_bad_file_erases_nothing_and_names_the_line(built, command, tmp_path, text, message):
    deliver(built, [SECRET | {"id": X_ID}], "x.csv")
    hydrate_sources(built)
    (tmp_path / "ids").write_text(text)
    outcome = command("erase", "--ids", tmp_path / "ids", "--yes")
    assert outcome.status == 1
    assert message in outcome.err
    assert not ledger_manifest(built).files


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No post or author"),
        (["zuqmarkid", "1.3E+18"], "Id 2 was rounded"),
        (["--author", " "], "Author 1 is empty"),
        (["https://x.com/someone"], "profile's link"),
        (["--ids", "nowhere.txt"], "nowhere.txt"),
        (["--author", "Twice"], "  11\n  22\nThat handle has belonged to 2 accounts"),
    ],
)
def test_a_bad_request_erases_nothing(built, command, arguments, message):
    rows = ["a,2021-01-12,twice,11,#x a", "b,2021-01-12,TWICE,22,#x b"]
    header = "id,created_at,author,author_id,text"
    (built.root / "inbox" / "twice.csv").write_text("\n".join([header, *rows]))
    hydrate_sources(built)
    outcome = command("erase", *arguments, "--yes")
    assert outcome.status == 1
    assert message in outcome.err
    assert not ledger_manifest(built).files


def test_the_next_command_that_writes_finishes_what_was_begun(built, command, tmp_path):
    queue(built, [SECRET["id"]])
    assert "Finished an erasure" in command("backup", tmp_path / "backup").err
    assert not files_with(built.root, ["zuqmark"])
