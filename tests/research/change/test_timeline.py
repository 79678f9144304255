from datetime import timedelta

import numpy as np
import pytest
from scipy.optimize import minimize
from support.change_texts import SWAPPED, TARGETS, invent_texts
from support.erasing import erase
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
    """Two words trade places from the eighth week on, and two others in the third alone."""
    rows = [
        {
            "id": f"{week}-{n}",
            "created_at": (week.start + timedelta(minutes=n)).isoformat(),
            "author": f"author{n % 7}",
            "text": f"{spelt(text)} #tag",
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
    lines = timeline(
        words[0], spelt(STEADY), "<script>", "--out", tmp_path / "page.html"
    ).out.split("\n")
    assert [line.split()[2] for line in lines[1:3]] == ["yes", "no"]
    assert spelt(TARGETS[3]) in lines[1]  # a word of its new topic
    page = (tmp_path / "page.html").read_text()
    assert (page.count("<svg"), page.count("<circle"), page.count("<script")) == (2, 24, 0)

    assert len(stored_changes(workspace)) == 2
    erase(workspace, ["2021-W05-1"])
    assert not [store for store in workspace.studies() if store.data_files()]


def test_a_longer_period_is_named_by_its_first_week_and_mistakes_are_named(timeline):
    (row,) = timeline(
        spelt(SWAPPED[0]), "--weeks", "2021-W02..2021-W20", "--period", 3, "--json"
    ).rows
    assert row["moved_most"] == "2021-W08"
    for arguments, cause in [
        ((STEADY, "--period", 12), "2 to 520 periods"),
        ((STEADY, "--weeks", "2019-W01..2019-W09"), "No week of"),
        ((STEADY, "--out", "plot.png"), "Name an .html file"),
        ((",",), "0 words"),
    ]:
        assert cause in timeline(*arguments).err
