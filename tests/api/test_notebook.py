"""The open workspace's frames and reports, the example notebook, and `sql --out`."""

import ast
import json
import shutil
import subprocess
import sys
from datetime import timedelta
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest
from support.invented_posts import invent_posts
from support.workspaces import build, deliver, new_workspace

import tagdrift
from tagdrift.ledger.requests import queue
from tagdrift.reports.files import HtmlReport
from tagdrift.storage.workspace import Workspace

NOTEBOOK = Path(__file__).parents[2] / "examples/notebook.ipynb"
PERIODS = "2021-W01..2021-W02", "2021-W03..2021-W04"
WITHOUT_DUCKDB = """
import sys, tagdrift
sys.modules["duckdb"] = None
workspace = tagdrift.open(sys.argv[1])
heavy = {"prefect", "mlflow", "torch", "tagdrift.research.change"}
print(workspace.status().height, *heavy.intersection(sys.modules))
try:
    workspace.sql("FROM posts")
except tagdrift.TagdriftError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory, model):
    """From the third week on #Heir has the posts of #Topic0, which takes those of #Topic1."""
    later = invent_posts(PERIODS[1], per_week=80)
    for row in later:
        row["text"] = row["text"].replace("#Topic0", "#Heir").replace("#Topic1", "#Topic0")
    folder = tmp_path_factory.mktemp("notebook") / "tagdrift-demo"
    workspace = new_workspace(folder, model, knn__ranker="frequency", retrain__methods=[])
    rows = invent_posts(PERIODS[0], per_week=80) + later
    deliver(workspace, [row | {"author": f"writer{n % 80}"} for n, row in enumerate(rows)])
    build(workspace)
    return workspace.root


def shown_by(cell, names):
    """As a kernel runs it: the value of its last expression."""
    assert (cell["outputs"], cell["execution_count"]) == ([], None)
    *statements, last = ast.parse("".join(cell["source"])).body
    exec(compile(ast.Module(statements, []), NOTEBOOK, "exec"), names)
    return eval(compile(ast.Expression(last.value), NOTEBOOK, "eval"), names)


def test_the_example_notebook_runs(root, monkeypatch):
    monkeypatch.chdir(root.parent)
    cells, names = json.loads(NOTEBOOK.read_text())["cells"], {}
    status, scores, trends, trends_report, changed, timeline, moved = (
        shown_by(cell, names) for cell in cells if cell["cell_type"] == "code"
    )
    assert status["state", "posts"].rows() == [("no earlier week", 80), *[("scored", 80)] * 3]
    assert 0 < scores.filter(method="most_common")["recall_at_5"].item() < scores["recall_at_5"][0]
    assert trends.filter(hashtag="heir", period="2021-W03", kind="new").height == 1
    assert "#Heir" in trends_report._repr_html_()
    assert changed["hashtag"][0] == "topic0"
    assert moved["word", "period"].rows() == [("#topic0", "2021-W03")]
    assert Path("timeline/report.html").read_text() == timeline.page
    history = names["workspace"].trends("#Heir", "2021-W03..2021-W04")
    assert history["posts"].to_list() == [10, 10]


def test_a_report_shows_in_a_frame_of_its_own():
    tags, page = [], '<head><style>p { content: "&amp;" }</style></head><p>"></iframe><script>'
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(HtmlReport(page)._repr_html_())
    ((tag, attributes),) = tags
    assert (tag, attributes["sandbox"]) == ("iframe", None)
    assert attributes["srcdoc"].endswith(page.removeprefix("<head>"))


def test_no_report_quotes_a_post_whose_erasure_is_waiting(root, tmp_path):
    opened = tagdrift.open(shutil.copytree(root, tmp_path / "copy"))
    quote = opened.hashtag_change_report(*PERIODS).tables["quotes"]["text"][-1]
    start = quote.partition(" #")[0]
    queue(
        Workspace.open(tmp_path / "copy"),
        opened.sql(f"FROM posts WHERE text = '{start}'")["id"],
        [],
    )
    assert start not in opened.hashtag_change_report(*PERIODS).page


def test_mistakes_are_named(root):
    opened = tagdrift.open(root)
    for mistake, cause in [
        (lambda: opened.status("soon"), "not a week"),
        (lambda: opened.hashtag_change(*PERIODS, method="grammar"), "not a method for hashtags"),
        (lambda: opened.word_change(*PERIODS, method="best"), "method"),
        (lambda: opened.timeline("ba", period=0), "0 weeks"),
        (lambda: opened.sql("SELECT [INTERVAL 1 DAY]"), "Cast that column"),
        (opened.study_report, "Run `tagdrift study`"),
    ]:
        with pytest.raises(tagdrift.TagdriftError, match=cause):
            mistake()


def test_opening_stays_light_and_a_missing_package_is_named(root):
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_DUCKDB, root], text=True)
    assert printed.startswith(
        "4\nThat needs the whole install of tagdrift, and this one has no duckdb"
    )


def test_sql_gives_the_same_rows_as_a_frame_and_as_files(root, tagdrift_command, tmp_path):
    query = """SELECT sum(posts) AS "=n", '=1+1' AS f, -2 AS f, ['é'] AS l
        FROM hashtags WHERE hashtag = 'heir'"""
    frame = tagdrift.open(root).sql(query)
    assert frame.to_dicts() == [{"=n": 20, "f": "=1+1", "f_1": -2, "l": ["é"]}]
    assert tagdrift.open(root).sql("SELECT INTERVAL 36 HOUR").item() == timedelta(hours=36)
    for name in ("rows.CSV", "rows.parquet"):
        assert tagdrift_command("-w", root, "sql", query, "--out", tmp_path / name).status == 0
    assert pl.read_parquet(tmp_path / "rows.parquet").schema == frame.schema
    assert pl.read_parquet(tmp_path / "rows.parquet").equals(frame)
    expected = '\ufeff\'=n,f,f_1,l\n20,\'=1+1,-2,"[""é""]"\n'
    assert (tmp_path / "rows.CSV").read_text("utf-8") == expected

    late = "SELECT if(n < 400000, n, error('too far')) FROM range(500000) numbers(n)"
    for arguments, cause in [
        ((late, "--out", tmp_path / "rows.CSV"), "too far"),
        ((query, "--out", tmp_path / "rows.xlsx"), "End it in .csv"),
        ((query, "--out", root / "inbox/rows.csv"), "belongs to the workspace"),
    ]:
        assert cause in tagdrift_command("-w", root, "sql", *arguments).err
    assert (tmp_path / "rows.CSV").read_text("utf-8") == expected
