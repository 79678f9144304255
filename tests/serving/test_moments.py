"""`at`, which says when a post will appear: in the command, in Python and over HTTP."""

from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from support.api_server import running
from support.invented_posts import invent_posts, text_about
from support.workspaces import build, deliver, new_workspace

import tagdrift
from tagdrift.errors import UsageError
from tagdrift.serving import moments
from tagdrift.serving.questions import Questions

TEXT = text_about(3)
POSTS = invent_posts("2021-W01..2021-W03", per_week=80)
for post in POSTS[160:]:
    post["text"] = post["text"].replace("#Topic3", "#Renamed")
RENAMED_AT = datetime.fromisoformat(POSTS[163]["created_at"])
NEWEST = datetime.fromisoformat(POSTS[-1]["created_at"])
BEFORE, AFTER = "2021-01-14", "2021-01-21"


@pytest.fixture(scope="module")
def root(tmp_path_factory, model):
    workspace = new_workspace(tmp_path_factory.mktemp("moments"), model, retrain__methods=[])
    deliver(workspace, POSTS)
    build(workspace)
    return workspace.root


@pytest.fixture(scope="module")
def suggester(root):
    return tagdrift.open(root)


@pytest.fixture(scope="module")
def api(root):
    with running(root) as client:
        yield client


@pytest.fixture
def asked(monkeypatch):
    """The time and the cutoff of each query that the ranker is given."""
    times, predict = [], Questions.predictions

    def recording(self, ranker, queries, top):
        times.extend(queries.posts.select("created_at", "cutoff").rows())
        return predict(self, ranker, queries, top)

    monkeypatch.setattr(Questions, "predictions", recording)
    return times


def names(suggestions):
    return [found.hashtag for found in suggestions]


def as_json(suggestions):
    return {"suggestions": list(map(asdict, suggestions))}


@pytest.mark.parametrize(
    "at",
    [
        "2021-01-14",
        " 2021-01-14t12:00z",
        "2021-01-14 12:00",
        "2021-01-14T07:00:00-05:00",
        "2021-01-15T01:00+13:00",
        date(2021, 1, 14),
        datetime.fromisoformat("2021-01-14T12:00"),
        datetime(2021, 1, 14, 21, tzinfo=timezone(timedelta(hours=9))),
    ],
    ids=repr,
)
def test_a_date_is_its_noon_and_a_time_with_no_zone_is_in_utc(suggester, asked, at):
    suggester.suggest([TEXT], at=at)
    assert asked == [(datetime(2021, 1, 14, 12, tzinfo=UTC),) * 2]


def test_each_text_may_have_its_own(suggester):
    texts, times = [TEXT, "#bare", TEXT, TEXT], [AFTER, AFTER, BEFORE, None]
    alone = [suggester.suggest([text], at=at)[0] for text, at in zip(texts, times, strict=True)]
    assert suggester.suggest(texts, at=times) == alone
    assert alone[0] != alone[2]


@pytest.mark.parametrize("ranker", ["learned", "frequency", "exact-distance"])
def test_a_past_time_sees_no_later_post(root, ranker, monkeypatch):
    monkeypatch.setenv("TAGDRIFT_KNN__RANKER", ranker)
    monkeypatch.setenv("TAGDRIFT_SUGGEST__SHARE_PERSONAL", "true")  # at first, one account has it
    times = [BEFORE, RENAMED_AT, RENAMED_AT + timedelta(seconds=1), AFTER]
    found = tagdrift.open(root).suggest([TEXT] * 4, top=50, at=times, explain=True, min_score=0)
    assert ["Renamed" in names(result) for result in found] == [False, False, True, True]
    shown = [post.created_at for suggestion in found[1] for post in suggestion.posts]
    assert shown
    assert max(shown) < RENAMED_AT


@pytest.mark.parametrize("at", ["1970-01-01", "2021-01-04T00:01Z", "2021-11-25", "2199-12-31"])
def test_a_time_outside_the_weeks_sees_them_all(suggester, at):
    (found,) = suggester.suggest([TEXT], top=50, at=at, min_score=0)
    assert {"Topic3", "Renamed"} <= set(names(found))
    assert all(0 <= suggestion.score <= 1 for suggestion in found)


@pytest.mark.parametrize(("days", "is_archive"), [(13, False), (15, True), (2_000, True)])
def test_the_default_is_now_or_the_end_of_an_archive(
    suggester, asked, monkeypatch, days, is_archive
):
    now = NEWEST + timedelta(days=days)

    class Clock(datetime):
        @classmethod
        def now(cls, tz):
            return now

    monkeypatch.setattr(moments, "datetime", Clock)
    suggester.suggest([TEXT])
    assert asked == [(NEWEST + timedelta(milliseconds=1) if is_archive else now,) * 2]


def test_the_command_and_http_answer_as_python_does(root, suggester, api, tagdrift_command):
    times = [BEFORE, "2021-01-21T09:30-05:00", None]
    expected = list(map(as_json, suggester.suggest([TEXT] * 3, at=times)))
    assert (
        api.post("/suggest", json={"texts": [TEXT] * 3, "at": times}).json()["results"] == expected
    )
    for at, result in zip(times[:2], expected, strict=False):
        assert (
            api.post("/suggest", json={"texts": [TEXT] * 2, "at": at}).json()["results"]
            == [result] * 2
        )
        assert tagdrift_command("-w", root, "suggest", TEXT, "--at", at, "--json").rows == [result]


@pytest.mark.parametrize(
    ("at", "cause"),
    [
        ("next Monday", "not a date or a time"),
        ("", "not a date or a time"),
        ("2021-02-30", "not a date or a time"),
        ("2021-11-25T09:30 EST", "not a date or a time"),
        ("x" * 10_000, "not a date or a time"),
        ("0001-01-01T00:00+14:00", "from 1970 to 2199"),
        ("9999-12-31", "from 1970 to 2199"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_time_is_refused_with_a_remedy(root, suggester, api, tagdrift_command, at, cause):
    with pytest.raises(UsageError) as raised:
        suggester.suggest([TEXT], at=at)
    outcome = tagdrift_command("-w", root, "suggest", TEXT, "--at", at)
    response = api.post("/suggest", json={"texts": [TEXT], "at": at})
    assert (bool(outcome.status), outcome.out, response.status_code) == (True, "", 422)
    for message in (str(raised.value), outcome.err, response.json()["detail"]):
        assert cause in message
        assert "Write it as 2021-11-25" in message
        assert len(message) < 200


@pytest.mark.parametrize(
    ("at", "remedy"),
    [
        ([], "as many times"),
        ([BEFORE] * 2, "as many times"),
        (1637832600, "2021-11-25"),
        ([True], "2021-11-25"),
        ([[BEFORE]], "2021-11-25"),
    ],
    ids=repr,
)
def test_so_is_what_is_no_time_or_too_many(suggester, api, at, remedy):
    with pytest.raises(UsageError, match=remedy):
        suggester.suggest([TEXT], at=at)
    response = api.post("/suggest", json={"texts": [TEXT], "at": at})
    assert response.status_code == 422
    assert response.json()["detail"].count("`at`") == 1
    assert remedy in response.json()["detail"]
