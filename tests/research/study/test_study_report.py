"""The report's statistics, sentences and files."""

import csv
import io
import re
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from support.drifting_posts import run_study
from support.invented_posts import invent_posts
from support.workspaces import build, configure, deliver

import tagdrift
from tagdrift.evaluation.bootstrap import resample
from tagdrift.evaluation.buckets import Setting, buckets_of
from tagdrift.evaluation.estimates import Estimate
from tagdrift.research.study.publish import export, report_files
from tagdrift.research.study.report.findings import findings_of
from tagdrift.research.study.report.formats import Column, Table, as_csv, as_latex
from tagdrift.research.study.report.results import describe
from tagdrift.weeks import parse_weeks

HOSTILE = r"=<script>alert(1)</script>\input{x}_50%&$"


def test_the_bootstrap_is_paired_and_weighs_weeks_equally():
    random = np.random.default_rng(1)
    weeks = [random.random(size) < share for size, share in ((400, 0.2), (4_000, 0.6))]
    ours, theirs = resample([np.column_stack([hits, hits - 0.01]) for hits in weeks])
    value, low, high = ours.estimate
    assert value == pytest.approx(np.mean([hits.mean() for hits in weeks]))
    error = np.sqrt(sum(hits.var() / len(hits) for hits in weeks)) / 2
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.1)
    assert (ours - theirs).estimate == pytest.approx((0.01, 0.01, 0.01))
    assert [gap.estimate.sign for gap in (ours - theirs, ours - ours, theirs - ours)] == [1, 0, -1]


def test_overlap_is_the_share_of_a_months_hashtags_that_another_has():
    def posts_of(week):
        hashtags = ["both", "january"] if week.start.month == 1 else ["both", "a", "b", "c"]
        post = {"created_at": week.start, "text": "two words", "hashtags": hashtags}
        return pl.DataFrame([post | {"author": "someone", "author_id": "1"}])

    corpus = describe(buckets_of(parse_weeks("2021-W01..2021-W09"), 2, 1), posts_of)
    assert corpus.months == ["2021-01", "2021-02"]  # March has one week
    assert corpus.overlap.tolist() == [[1, 0.5], [0.25, 1]]
    assert corpus.overlap_after == {1: 0.25}
    assert replace(corpus, months=["2020-11", "2021-02"]).overlap_after == {3: 0.25}
    assert (corpus.statistics["Distinct hashtags"], corpus.statistics["Words a post"]) == (5, 2)


def claims(results):
    return " ".join(finding.claim for finding in findings_of(results))


def test_findings_follow_the_results(finished):
    _, results = finished
    assert "Swapping in recent posts raises recall." in claims(results)
    assert "`most_common`" not in claims(results)
    by_post = dict(results.by_post)
    adapted, static = ("knn_paper", Setting.ADAPTED), ("knn_paper", Setting.STATIC)
    by_post[adapted], by_post[static] = by_post[static], by_post[adapted]
    by_post["seq2seq", Setting.ADAPTED] = by_post["most_common", Setting.ADAPTED]
    by_post["linear", Setting.ADAPTED] = {w: 0 * hits + 1 for w, hits in by_post[static].items()}
    found = claims(replace(results, by_post=by_post))
    assert found.startswith("`linear` has the highest recall")
    assert "Swapping in recent posts lowers recall." in found
    assert "loses to `linear`" in found
    assert "`seq2seq` cannot be told from `most_common`." in found


def test_every_number_of_a_finding_is_in_the_table_that_it_links_to(finished):
    workspace, results = finished
    (page,) = (path.read_text() for path in workspace.root.glob("studies/*.report/report-*.html"))
    number = r"(?<![\w@/])[+−]?\d+(?:\.\d+)?"  # as against those in `seq2seq` and recall@5
    findings = re.findall(r'<li><a href="#([\w-]+)">(.*?)</li>', page)
    assert len(findings) == len(findings_of(results)) >= 10
    for anchor, finding in findings:
        table = re.search(f'id="{anchor}">(.*?)</table>', page, re.DOTALL)[1]
        stated = re.findall(number, finding.replace("95% interval", ""))
        assert stated
        assert set(stated) <= set(re.findall(number, table)), finding


def test_a_notebook_gets_the_stored_report(finished):
    workspace, results = finished
    report, files = tagdrift.open(workspace.root).study_report(), report_files(results)
    assert {f"tables/{name}.csv" for name in report.tables} == {f for f in files if ".csv" in f}
    assert report.page.count("<table") >= len(report.tables) > 5
    assert report.page.count("<svg") == len(report.figures) > 1


def test_what_adapting_gains_leaves_out_the_first_bucket(finished):
    _, results = finished
    later = partial(results.mean, method="knn_paper", test_week="2021-W08")
    evidence = {finding.table: finding.evidence for finding in findings_of(results)}
    adapted, static = later(setting=Setting.ADAPTED), later(setting=Setting.STATIC)
    assert f"{adapted:.1f}% from the latest bucket and {static:.1f}% from" in evidence["adapting"]
    assert "own_posts" in results.entries["knn"].parameters["evidence"]
    assert "own_posts" not in results.entries["knn_text"].parameters["evidence"]


@pytest.mark.parametrize(
    ("posts", "held_out", "later", "claim"),
    [
        (20, 0.5, 0.4, "too few posts to tell whether a test that ignores time misleads"),
        (2_000, 0.5, 0.4, "ignores time overstates recall"),
        (2_000, 0.99, 0.99, "ignores time gives much the same recall"),
    ],
)
def test_no_evidence_of_a_difference_is_not_called_no_difference(
    finished, posts, held_out, later, claim
):
    _, results = finished
    shares = {Setting.NON_TEMPORAL: held_out, Setting.ADAPTED: later}
    by_post = {
        ("knn_paper", setting): {
            test: np.tile(np.arange(posts)[:, None] < share * posts, 2).astype(float)
            for test in results.by_post["knn_paper", setting]
        }
        for setting, share in shares.items()
    }
    assert claim in claims(replace(results, by_post=by_post))


def test_the_slowest_method_is_named_too(finished):
    _, results = finished
    seconds = pl.col("method").replace_strict({"knn": 9.0, "linear": 0.5}, default=1.0)
    timed = replace(results, scores=results.scores.with_columns(update_seconds=seconds))
    assert "`linear` is the quickest" in claims(timed)
    assert "`knn`, the method that is served, the slowest" in claims(timed)


def test_the_page_has_every_section_and_needs_no_other_file(finished):
    workspace, _ = finished
    store = workspace.study("default.report")
    (page,) = (path.read_text() for path in store.folder.glob("report-*.html"))
    sections = dict(re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.DOTALL))
    drawn = ["year", "grid", "overlap", "novelty", "ranking", "deletion", "cost"]
    assert next(iter(sections)) == "findings"
    assert "<code>knn_paper</code> reaches" in sections["findings"]
    assert all("<svg" in sections[name] for name in drawn)
    assert all("<table" in sections[name] for name in [*drawn, "main", "encoders", "corpus"])
    assert sections["main"].index("<bdi>knn_paper") < sections["main"].index("<bdi>linear")
    assert not re.findall(r'(?:src|href)="(?!#|data:)|<script|<link', page)
    assert str(workspace.root.parents[1]) not in page


def test_what_users_wrote_stays_text(finished):
    table = Table("t", "", [Column("Name"), Column("Gap")], [[HOSTILE, Estimate(-1.0, -2.0, 0.5)]])
    _, row = csv.reader(io.StringIO(as_csv(table)))
    assert row == [f"'{HOSTILE}", "-1.0", "-2.0", "0.5"]
    assert r"\textbackslash{}input\{x\}\_50\%\&\$" in as_latex(table)

    _, results = finished
    facts = [replace(bucket, leading=[HOSTILE, "2021"]) for bucket in results.corpus.buckets]
    files = report_files(replace(results, corpus=replace(results.corpus, buckets=facts)))
    assert "#=&lt;script&gt;" in files["report.html"]
    assert "<script" not in files["report.html"]
    assert list(csv.reader(io.StringIO(files["tables/buckets.csv"])))[1][-1] == f"#{HOSTILE} #2021"


def test_an_export_lists_ids_as_text_and_replaces_only_an_earlier_one(
    workspace, finished, tmp_path
):
    rows = invent_posts("2021-W01..2021-W04")
    rows[0]["id"] = "=cmd()"
    workspace = configure(workspace, retrain__methods=[], study__neighbours=[])
    deliver(workspace, rows)
    build(workspace)
    run_study(workspace, ["knn_paper"])
    export(finished[0], "default", tmp_path / "out")
    mine = [tmp_path / "out/tables" / name for name in ("mine.csv", "adapting.tex")]
    for path in mine:
        path.write_text("mine")
    assert (tmp_path / "out/tables/adapting.csv").exists()
    export(workspace, "default", tmp_path / "out")
    assert not (tmp_path / "out/tables/adapting.csv").exists()
    assert all(path.exists() for path in mine)
    listed = pl.read_csv(tmp_path / "out/post-ids.csv")
    assert listed.columns == ["id", "week", "bucket", "split"]
    assert listed["id"].to_list() == ["'=cmd()", *(row["id"] for row in rows[1:])]
