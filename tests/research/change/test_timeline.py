from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from support.change_texts import SWAPPED, TARGETS, invent_texts
from support.erasing import erase
from support.forensics import files_with
from support.invented_posts import TOPICS
from support.workspaces import deliver

from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.research.change.scorers.bernoulli import PooledCorpus
from tagdrift.research.change.scorers.random_walk import RandomWalk
from tagdrift.research.change.scorers.word2vec import NEGATIVES
from tagdrift.tracking.reports import stored_changes
from tagdrift.weeks import parse_weeks

WEEKS = parse_weeks("2021-W01..2021-W12")
FOR_A_WEEK, STEADY = (TARGETS[4], TARGETS[6]), TARGETS[-1]


def spelt(text):
    """Words of two letters are never named as neighbours."""
    return " ".join(f"{word}x" for word in text.split())


def test_a_path_is_the_likeliest_under_the_random_walk():
    random, sizes, step = np.random.default_rng(0), np.array([5, 30, 12]), 0.3
    periods = np.repeat(np.arange(3), sizes)
    contexts = (random.normal(size=(47, 4)) + periods[:, None]).astype(np.float32)
    background = random.normal(-1, 1, size=(50, 4)).astype(np.float32)

    def loss(flat, order):
        path = flat.reshape(3, 4)
        true = np.logaddexp(0, -np.vecdot(path[periods], contexts[order]))
        false = NEGATIVES * np.logaddexp(0, path[periods] @ background.T).mean(1)
        prior = np.square(path.mean(0)).sum() + np.square(np.diff(path, axis=0) / step).sum()
        return (true + false).sum() + prior / 2

    orders = np.array([np.arange(47), random.permutation(47)])
    expected = [minimize(loss, np.zeros(12), (order,)).x.reshape(3, 4) for order in orders]
    found = RandomWalk(contexts, background, sizes, step).paths(orders)
    np.testing.assert_allclose(found, expected, atol=0.005)


@pytest.fixture
def timeline(workspace, tagdrift_command):
    """Two words trade places from the eighth week on, and two others in the third alone.

    A hashtag that is spelt as a steady word takes another topic in the sixth.
    """
    rows = [
        {
            "id": f"{week}-{n}",
            "created_at": (week.start + timedelta(minutes=n)).isoformat(),
            "author": f"author{n % 7}",
            "text": f"{spelt(text)} #tag"
            + f" #{spelt(STEADY).title()}" * (n % TOPICS == (number > 5)),
        }
        for number, week in enumerate(WEEKS, start=1)
        for swapped in [SWAPPED if number >= 8 else FOR_A_WEEK if number == 3 else ()]
        for n, text in enumerate(invent_texts(number, 300, swapped))
    ]
    deliver(workspace, rows)
    hydrate_sources(workspace)
    for week in WEEKS:
        FILTER.run(workspace, week)
    return lambda *more: tagdrift_command("-w", workspace.root, "change", "timeline", *more)


def test_a_change_in_one_of_twelve_periods_is_dated(timeline, workspace, tmp_path, monkeypatch):
    words = [*map(spelt, SWAPPED + FOR_A_WEEK), "<script>"]
    rows = timeline(*words, "--weeks", "2021-W01..2021-W12", "--json").rows
    dates = ["2021-W08", "2021-W08", "2021-W03", "2021-W03", None]
    assert rows == [{"word": w, "moved_most": d} for w, d in zip(words, dates, strict=True)]

    monkeypatch.setattr(PooledCorpus, "fit", None)  # the static model is kept
    hashtag, out = f"#{spelt(STEADY)}", tmp_path / "out"
    asked = words[0], words[0].upper(), spelt(STEADY), hashtag, hashtag.upper(), "<script>"
    lines = timeline(*asked, "--out", out).out.split("\n")
    assert [line.split()[2] for line in lines[1:5]] == ["yes", "no", "yes", "too"]
    assert spelt(TARGETS[3]) in lines[1]  # a word of its new topic
    assert lines[3].split()[:2] == [hashtag, "2021-W06"]
    page = (out / "report.html").read_text()
    assert [page.count(tag) for tag in ("<h2", "<svg", "<circle", "<script")] == [3, 6, 36, 0]
    assert "<strong>22–28 Feb 2021</strong>" in page
    assert len(list(out.glob("figures/*.svg"))) == 6
    moves = pl.read_csv(out / "tables/timelines.csv").filter("moved_most", word=hashtag)
    assert moves["first_day", "last_day", "uses"].rows() == [("2021-02-08", "2021-02-14", 38)]
    quotes = pl.read_csv(out / "tables/quotes.csv").filter(word=hashtag)
    assert (
        quotes["period", "day"].rows()
        == [("before", "2021-02-01")] * 3 + [("after", "2021-02-08")] * 3
    )
    assert quotes["text"].str.ends_with(f"#tag {hashtag.title()}").all()
    assert files_with(workspace.root / "studies", [quotes["text"][0]])

    assert len(stored_changes(workspace)) == 2
    erase(workspace, ["2021-W05-1"])
    assert not [store for store in workspace.studies() if store.data_files()]
    assert not files_with(workspace.root / "studies", [quotes["text"][0]])


def test_a_longer_period_is_named_by_its_first_week_and_mistakes_are_named(timeline, workspace):
    (row,) = timeline(
        spelt(SWAPPED[0]), "--weeks", "2021-W02..2021-W20", "--period", 3, "--json"
    ).rows
    assert row["moved_most"] == "2021-W08"
    for arguments, cause in [
        ((STEADY, "--period", 12), "2 to 520 periods"),
        ((STEADY, "--weeks", "2019-W01..2019-W09"), "No week of"),
        ((STEADY, "--out", "plot.png"), "Name an .html file"),
        ((STEADY, "--out", workspace.root / "inbox"), "belongs to the workspace"),
        ((",",), "0 words"),
    ]:
        assert cause in timeline(*arguments).err
