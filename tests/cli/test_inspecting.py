import subprocess
import sys

import pytest
from support.invented_posts import invent_posts, text_about
from support.workspaces import build, configure, deliver


def test_read_prints_kept_posts_counts_the_rest_and_writes_nothing(tagdrift_command, tmp_path):
    path = tmp_path / "posts.csv"
    path.write_text(
        'ID;Date;User;Text\n1;2021-01-05 10:00;ann;"Tea &amp; cake #Café"\n'
        "2;soon;bob;Late #x\n3;2021-01-06 10:00;cy;Plain\n",
        encoding="utf-8",
    )
    read = tagdrift_command("--workspace", tmp_path / "unmade", "read", path, "--json")
    assert read.rows == [
        {
            "id": "1",
            "created_at": "2021-01-05T10:00:00Z",
            "author": "ann",
            "text": "Tea & cake #Café",
            "hashtags": ["café"],
        }
    ]
    assert read.err == "posts.csv: 3 rows, 1 kept; dropped 1 bad_date (line 3), 1 no_hashtag.\n"
    assert list(tmp_path.iterdir()) == [path]


def test_a_post_cannot_steer_the_terminal(tagdrift_command, tmp_path):
    (tmp_path / "p.jsonl").write_text('{"id": "1", "time": "2021-01-05", "text": "\\u001b[2Ja #b"}')
    shown = tagdrift_command("read", tmp_path / "p.jsonl").out
    assert "a #b" in shown
    assert "\x1b" not in shown


def test_suggest_gives_a_line_for_each_line_of_a_file(workspace, tagdrift_command, tmp_path):
    deliver(workspace, invent_posts("2021-W01", per_week=200))
    build(workspace)
    texts = tmp_path / "texts.txt"
    texts.write_text(f"{text_about(1)}\r\n\r\n{text_about(2)}", encoding="utf-8-sig")
    suggest = ("-w", workspace.root, "suggest", "--file", texts, "--top", 1)
    assert tagdrift_command(*suggest).out == "#Topic1\n\n#Topic2\n"
    assert [len(row["suggestions"]) for row in tagdrift_command(*suggest, "--json").rows] == [
        1,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["suggest", "text"], "No week is built"),
        (["suggest"], "either a text or --file"),
        (["sql", "SELEKT"], "syntax error"),
        (["backfill", "2021-W01"], "no posts yet"),
        (["run"], "no posts yet"),
        (["statsu"], "No such command"),
        (["--workspace", "/nowhere/at/all", "status"], "no workspace in"),
    ],
)
def test_mistakes_get_two_lines(workspace, tagdrift_command, arguments, cause):
    refused = tagdrift_command("-w", workspace.root, *arguments)
    assert refused.status != 0
    assert cause in refused.err
    assert len(refused.err.splitlines()) == 2


def test_doctor_names_what_is_wrong(workspace, tagdrift_command, tmp_path):
    findings = tagdrift_command("-w", workspace.root, "doctor", "--json").rows
    assert [found["check"] for found in findings if found["ok"]] == [
        *("versions", "gpu", "disk", "ledger", "files", "model", "prefect", "mlflow")
    ]
    configure(workspace, encoder__model=str(tmp_path / "gone"))
    examined = tagdrift_command("-w", workspace.root, "doctor")
    assert examined.status == 1
    assert "PROBLEM  There is no model" in examined.out


@pytest.mark.parametrize("command", ["--help", "status"])
def test_light_commands_import_nothing_heavy(workspace, environment, command):
    python = [sys.executable, "-X", "importtime", "-m", "tagdrift", "-w", workspace.root, command]
    ran = subprocess.run(python, capture_output=True, text=True, check=True, env=environment)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "duckdb", "prefect", "mlflow", "torch", "fastapi"}
