import csv
import json
import random
import shutil
from datetime import timedelta
from xml.etree import ElementTree

import networkx
import pytest
from support.erasing import erase
from support.forensics import files_with
from support.invented_posts import WORDS, invent_posts
from support.workspaces import configure, deliver, new_workspace

from tagdrift.ledger.requests import queue
from tagdrift.operations.prune import prune_weeks
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.pins import pin_encoder
from tagdrift.pipeline.stage_list import LOCAL_STAGES
from tagdrift.pipeline.stages.trends import TRENDS
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.trends import WorkspaceTrends
from tagdrift.pipeline.views import query
from tagdrift.research.change.run import change_hashtags
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

LAST = Week("2021-W06")
FANS = [f"fan{number}" for number in range(20)]


def burst(week, text, authors=FANS):
    draw = random.Random(text)
    return [
        {
            "id": f"{text}-{number}",
            "created_at": (week.start + timedelta(days=2, minutes=number)).isoformat(),
            "author": author,
            "text": f"{' '.join(draw.sample(WORDS[60:], 6))} {text}",
        }
        for number, author in enumerate(authors)
    ]


def built(workspace, rows=None):
    if rows:
        deliver(workspace, rows)
    hydrate_sources(workspace)
    pin_encoder(workspace)
    for week in WorkspaceState(workspace).weeks:
        for stage in (*LOCAL_STAGES[:3], TRENDS):
            stage.run(workspace, week)
    return workspace


@pytest.fixture(scope="module")
def stormy(tmp_path_factory, model):
    posts = invent_posts(f"2021-W01..{LAST}")
    posts += burst(LAST, "zuqmark <script>alert(1)</script> #StormWatch now #Topic1")
    posts += burst(LAST, "#Spam", ["loud"] * 40)
    return built(new_workspace(tmp_path_factory.mktemp("stormy"), model), posts)


@pytest.fixture
def copy(stormy, tmp_path):
    return Workspace.open(shutil.copytree(stormy.root, tmp_path / "copy"))


@pytest.fixture
def trends(copy, tagdrift_command):
    return lambda *arguments: tagdrift_command("--workspace", copy.root, "trends", *arguments)


def test_the_command_and_the_weekly_run_give_the_same_rows(trends, copy):
    rows = trends("--json").rows
    storm = {"hashtag": "stormwatch", "period": LAST, "kind": "new", "posts": 20, "authors": 20}
    assert rows[0] == storm | {"score": rows[0]["score"]}
    assert "spam" not in str(rows)
    assert trends("--json", "--weeks", LAST).rows == rows
    logged = TRENDS.result(WorkspaceState(copy), LAST).rows
    assert [row.model_dump(exclude={"expected"}) for row in logged] == rows
    assert trends("--json", "--by", "day").rows[0]["period"] == "2021-02-10"


def test_a_history_has_every_period_of_a_hashtag_however_it_is_typed(trends):
    rows = trends(
        "#STORMWATCH", "stormwatch", "Spam", "--weeks", "2021-W05..2021-W09", "--json"
    ).rows
    assert [(row["hashtag"], row["kind"], row["posts"], row["authors"]) for row in rows] == [
        ("stormwatch", None, 0, 0),
        ("stormwatch", "new", 20, 20),
        ("spam", None, 0, 0),
        ("spam", None, 40, 1),
    ]
    assert "The report:" in trends("Spam").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stormwach"], "Did you mean stormwatch?"),
        (["--weeks", "2020-W01"], "lie in 2021-W01.."),
        ([LAST], "with --weeks"),
    ],
)
def test_a_mistake_gets_its_remedy(trends, arguments, message):
    outcome = trends(*arguments)
    assert outcome.status
    assert message in outcome.err


def test_no_copy_replaces_a_file_of_data_or_becomes_a_source(trends, copy, tmp_path):
    (data := tmp_path / "posts.parquet").write_text("rows")
    for option, path, message in [
        ("--out", data, "not a .parquet file"),
        ("--out", copy.root / "inbox/report.html", "belongs to the workspace"),
        ("--graphml", copy.root / "inbox/network.graphml", "belongs to the workspace"),
        ("--graphml", tmp_path, "is a folder"),
    ]:
        assert message in trends(option, path).err
    assert data.read_text() == "rows"
    trends("--out", folder := tmp_path / f"2021-W01..{LAST}")
    assert (folder / "tables/trends.csv").exists()


def test_the_report_quotes_posts_as_text_and_has_tables_and_figures(trends, copy, tmp_path):
    out = tmp_path / "out"
    assert "stormwatch" in trends("--out", out).out
    assert not copy.study("trends").data_files()
    page = (out / "report.html").read_text("utf-8")
    assert "&lt;/script&gt; <mark>#StormWatch</mark> now #Topic1" in page
    assert "<script" not in page
    assert "It rose to <b>20 authors</b> in the week of 8 Feb 2021, from an average of 0" in page
    with (out / "tables/stories.csv").open(encoding="utf-8-sig") as file:
        story = next(csv.DictReader(file))
    assert (story["story"], story["used_with"]) == ("#StormWatch", "#Topic1")
    figure = ElementTree.parse(out / f"figures/{story['figure']}.svg").getroot()
    assert "Authors a week: #StormWatch" in figure.itertext()


def test_hashtags_used_together_are_a_view_and_a_graph(trends, copy, tmp_path):
    path = tmp_path / "network.graphml"
    assert trends("--json", "--graphml", path).rows
    graph = networkx.read_graphml(path)
    assert graph.edges["stormwatch", "topic1"] == {"weight": 20, "posts": 20}
    assert graph.nodes["stormwatch"] == {"label": "StormWatch", "posts": 20, "authors": 20}
    _, rows = query(copy, f"SELECT * EXCLUDE week FROM hashtag_pairs WHERE week = '{LAST}'")
    assert set(rows) == set(WorkspaceTrends(copy, LAST).pairs.rows())


def test_erased_posts_leave_the_rows_at_once_and_take_the_report_with_them(trends, copy):
    trends()
    assert any("studies/trends/report" in path for path in files_with(copy.root, ["zuqmark"], []))
    queue(copy, authors=FANS[2:])
    assert "stormwatch" not in trends("--json").out
    assert "stormwatch" not in WorkspaceTrends(copy).report().page.lower()
    erase(copy, authors=FANS)
    assert not files_with(copy.root, ["zuqmark", "stormwatch"], [])


def test_pruning_leaves_a_weeks_trends_and_a_late_post_still_renews_them(copy):
    before = TRENDS.result(WorkspaceState(copy), LAST)
    prune_weeks(copy, [Week("2021-W01")])
    assert TRENDS.result(WorkspaceState(built(copy)), LAST) == before
    deliver(copy, burst(LAST, "#Late"), "late.csv")
    assert "late" in [row.hashtag for row in TRENDS.result(WorkspaceState(built(copy)), LAST).rows]


def test_the_first_week_has_no_trends_and_says_why(workspace, tagdrift_command):
    built(workspace, invent_posts("2021-W01"))
    outcome = tagdrift_command("--workspace", workspace.root, "trends")
    assert not outcome.status
    assert "only one week" in outcome.err


def test_reports_show_a_label_without_a_sign(workspace):
    rows = [
        row | {"text": row["text"].partition(" #")[0], "tags": "c++"}
        for row in invent_posts("2021-W01..2021-W02")
    ]
    deliver(workspace, [], "posts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    labelled = built(configure(workspace, read__hashtags="labels"))
    trends, changes = WorkspaceTrends(labelled), change_hashtags(labelled, "2021-W01", "2021-W02")
    for report in (trends.report(["C++"]), changes.report):
        assert "<h3><bdi>c++</bdi>" in report.page
