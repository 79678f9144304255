"""Posts that are added while a workspace is served."""

import random
import re
import shutil
from datetime import UTC, datetime
from itertools import islice

import pytest
from support.damage import flip_a_bit
from support.erasing import SECRET, erase, suggests_secret
from support.forensics import files_with
from support.invented_posts import TOPICS, invent_new_topics, invent_posts, text_about
from support.workspaces import assert_same_state, build, configure, deliver, new_workspace

import tagdrift
from tagdrift.ledger.requests import queue
from tagdrift.operations import demo_feed
from tagdrift.operations.backup import back_up, restore
from tagdrift.operations.repair import repair
from tagdrift.operations.sources import remove_source
from tagdrift.pipeline.intake.files import has_unmerged_rows
from tagdrift.pipeline.intake.hydrate import hydrate_sources
from tagdrift.pipeline.stage_list import STAGES
from tagdrift.pipeline.stages.filter import funnel_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.status import bad_rows
from tagdrift.platforms.manifests import POSTED, spool_of
from tagdrift.serving.follower import Follower
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

WEEK = Week("2021-W03")
LIVE = invent_new_topics(WEEK, 48)


@pytest.fixture(scope="module")
def built(tmp_path_factory, model):
    workspace = new_workspace(tmp_path_factory.mktemp("built"), model)
    deliver(workspace, invent_posts("2021-W01..2021-W02", per_week=80))
    build(workspace)
    return workspace.root


@pytest.fixture
def copy(built, tmp_path):
    return Workspace.open(shutil.copytree(built, tmp_path / "copy"))


def answers(suggester):
    texts = [text_about(topic) for topic in range(2 * TOPICS)]
    found = suggester.suggest(texts, 4, ["writer1"] * len(texts), min_score=0)
    return [{each.hashtag: pytest.approx(each.score, abs=1e-3) for each in best} for best in found]


def served_ids(follower):
    return follower.current().posts.answerer.history.posts["id"].to_list()


@pytest.mark.parametrize("ranker", ["learned", "distance"])
def test_a_new_hashtag_is_suggested_at_once_and_alike_by_every_follower(copy, ranker):
    configure(copy, knn__ranker=ranker)
    adding, other = tagdrift.open(copy.root), tagdrift.open(copy.root)
    assert "Topic11" not in answers(other)[11]
    for first in range(0, len(LIVE), 7):
        assert adding.add(LIVE[first : first + 7]).kept == len(LIVE[first : first + 7])
        answers(other)
    assert "Topic11" in answers(adding)[11]
    assert answers(adding) == answers(other) == answers(tagdrift.open(copy.root))
    (explained,) = other.suggest([text_about(11)], 50, min_score=0, explain=True)
    near = next(found.posts for found in explained if found.hashtag == "Topic11")
    assert {post.id for post in near} <= {row["id"] for row in LIVE[3::TOPICS]}


def test_a_run_makes_of_them_what_it_makes_of_a_file(copy, built, tmp_path):
    rows = [*LIVE, LIVE[0] | {"id": "plain", "text": "ba be"}, LIVE[1] | {"id": "copied"}]
    from_file = Workspace.open(shutil.copytree(built, tmp_path / "file"))
    deliver(from_file, rows, "more.csv")
    build(from_file)
    suggester = tagdrift.open(copy.root)
    assert suggester.add(rows).dropped == {"no_hashtag": 1}
    assert suggester.add(rows[-2:-1]).kept == suggester.add(rows).kept == 0
    build(copy)
    assert suggester.add(rows).dropped == {"duplicate_id": len(rows) - 1, "no_hashtag": 1}
    assert suggester.add(rows[-2:-1]).dropped == {"no_hashtag": 1}
    assert not has_unmerged_rows(WorkspaceState(copy))
    assert_same_state(copy, from_file)
    suggester.refresh()
    assert answers(suggester) == answers(tagdrift.open(from_file.root))


def test_no_step_of_a_run_loses_or_doubles_a_post(copy):
    following = Follower(copy.root)
    late = invent_posts("2021-W02", 5, seed=1)
    expected = {*served_ids(following), *(row["id"] for row in late)}
    following.add([late])
    waiting = list(LIVE)

    def check():
        following.add([[waiting[0]]])
        expected.add(waiting.pop(0)["id"])
        following.refresh()
        for follower in (following, Follower(copy.root)):
            assert sorted(served_ids(follower)) == sorted(expected)

    check()
    hydrate_sources(copy)
    check()
    for week in (WEEK, WEEK.shifted(-1)):
        for stage in STAGES[:3]:
            stage.run(copy, week)
            check()
    assert list(following.current().window.weeks)[-1] == WEEK


def test_posts_that_a_run_took_before_they_were_seen_are_served(copy):
    following = Follower(copy.root)
    tagdrift.open(copy.root).add(LIVE)
    hydrate_sources(copy)
    following.catch_up()
    assert following.current().posts.live_posts == len(LIVE)


@pytest.mark.parametrize("ranker", ["learned", "weighted"])
def test_late_posts_take_their_place_in_time(copy, built, tmp_path, ranker):
    rows = LIVE + invent_posts("2021-W01", 6, seed=1)
    last = rows[47] | {"id": "copy", "created_at": "2021-01-24T23:00:00Z"}
    rows.append(last | {"text": last["text"] + " #Copied"})
    in_order = Workspace.open(shutil.copytree(built, tmp_path / "other"))
    for workspace in (copy, in_order):
        configure(workspace, knn__ranker=ranker)
    tagdrift.open(in_order.root).add(rows)
    random.Random(0).shuffle(rows)
    suggester = tagdrift.open(copy.root)
    rows.sort(key=lambda row: row["id"] == LIVE[47]["id"])  # the original comes last, and alone
    for part in (rows[:20], rows[20:-1], rows[-1:]):
        suggester.add(part)
        suggester.refresh()
    assert answers(suggester) == answers(tagdrift.open(in_order.root))
    posts = Follower(copy.root).current().posts.answerer.history.posts
    assert posts.height == 160 + len(rows) - 1
    assert posts["created_at"].is_sorted()


def test_a_bad_post_costs_only_itself(copy):
    good = {
        "id": " 7\n",
        "author": float("nan"),
        "text": "ba &amp; be",
        "created_at": 1_611_000_000,
        "hashtags": ["#Given"],
    }
    bad = {
        "malformed": {"id": "1", "text": "ba #a", "time": "2021-01-20"},
        "no_id": {"text": "ba #a"},
        "no_text": {"id": "2"},
        "bad_date": {"id": "3", "text": "ba #a", "created_at": "03/04/2021"},
        "future_date": {"id": "4", "text": "ba #a", "created_at": datetime(2190, 1, 1, tzinfo=UTC)},
        "no_words": {"id": "5", "text": "#a", "created_at": "2021-01-20"},
    }
    suggester = tagdrift.open(copy.root)
    added = suggester.add(
        [good, *bad.values(), None, {"id": "6", "text": "a" * 25_001}, {"\ud83d": 1}]
    )
    assert added.kept == 1
    places = [(post.index, post.reason) for post in added.dropped_posts]
    assert places == list(enumerate([*bad, *["malformed"] * 3], 1))
    assert "unknown field `time`" in added.dropped_posts[0].detail
    newest = Follower(copy.root).current().posts.answerer.history.posts.row(-1, named=True)
    assert (newest["id"], newest["text"], newest["spellings"]) == ("7", "ba & be", ["Given"])
    assert newest["created_at"] == datetime.fromtimestamp(1_611_000_000, UTC)
    assert suggester.add([]).kept == 0
    with pytest.raises(tagdrift.TagdriftError, match="a list of posts"):
        suggester.add(good)
    hydrate_sources(copy)
    assert funnel_of(WorkspaceState(copy), WEEK).dropped == {"no_words": 1}


def test_an_erased_live_post_leaves_every_follower_and_the_disk(copy):
    adding, other = tagdrift.open(copy.root), tagdrift.open(copy.root)
    secret = SECRET | {"created_at": "2021-01-19T10:00:00Z"}
    adding.add([*LIVE, secret])
    assert suggests_secret(adding)
    assert suggests_secret(other)
    queue(copy, [SECRET["id"]], [])
    assert not suggests_secret(other)
    assert erase(copy, [SECRET["id"]]).verified
    assert adding.add([secret]).dropped == {"erased": 1}
    assert not suggests_secret(adding)
    assert not files_with(copy.root, ["zuqmark"])
    assert answers(adding) == answers(other) == answers(tagdrift.open(copy.root))
    assert next(iter(answers(adding)[11])) == "Topic11"


def test_they_are_backed_up_and_can_be_dropped_as_a_source(copy, tmp_path):
    suggester = tagdrift.open(copy.root)
    before = answers(suggester)
    suggester.add(LIVE)
    back_up(copy, tmp_path / "backup")
    restore(tmp_path / "backup", Workspace.at(tmp_path / "restored"))
    assert answers(tagdrift.open(tmp_path / "restored")) == answers(suggester) != before
    remove_source(copy, POSTED, drop_posts=True)
    suggester.refresh()
    assert answers(suggester) == before


def test_a_folder_that_is_only_fed_answers_from_its_first_posts(tmp_path, model):
    (tmp_path / "tagdrift.toml").write_text(f'[encoder]\nmodel = "{model}"\n')
    suggester = tagdrift.open(tmp_path)
    with pytest.raises(tagdrift.TagdriftError, match="no workspace"):
        answers(suggester)
    post = {"id": "1", "text": f"{text_about(3)} #First"}
    assert suggester.add([post]).kept == 1
    assert suggester.add([post, post | {"text": "ba #Edited"}]).dropped == {"duplicate_id": 2}
    assert list(answers(suggester)[3]) == ["First"]
    suggester.add(invent_posts("2021-W01..2021-W02", per_week=80))
    build(Workspace.open(tmp_path))
    assert Follower(tmp_path).current().ranker_name.startswith("learned/")


def test_the_demos_feed_gives_notice_of_a_hashtag_and_then_uses_it(copy, caplog):
    caplog.set_level("INFO")
    feeding = demo_feed.steps(copy)
    list(islice(feeding, 10))
    hashtag, example = re.search(r'#(\w+) is first used .* "(.*)"', caplog.text).groups()

    def suggested():
        (found,) = tagdrift.open(copy.root).suggest([example], 50, min_score=0)
        return [each.hashtag for each in found]

    assert hashtag not in suggested()
    list(islice(demo_feed.steps(copy), 3))  # as after a restart
    assert hashtag in suggested()


@pytest.mark.parametrize("whole", [False, True])
def test_a_damaged_spool_that_is_given_up_costs_no_other_post(copy, whole):
    suggester = tagdrift.open(copy.root)
    for part in (LIVE[:1], LIVE[1:2]):
        suggester.add(part)
    hydrate_sources(copy)
    for part in (LIVE[2:10], LIVE[10:11]):
        suggester.add(part)
    if whole:
        shutil.rmtree(copy.posted().folder)
    else:
        flip_a_bit(copy.posted().location(spool_of(copy, POSTED), "1"))
        repair(copy, discard=True)
    suggester.add(LIVE[11:12])
    hydrate_sources(copy)
    state = WorkspaceState(copy)
    assert (funnel_of(state, WEEK).kept, bad_rows(state)) == (
        (3, {}) if whole else (11, {"lost": 1})
    )
