"""What the learned ranker suggests, through Python, the command and HTTP."""

import math

import pytest
from support.api_server import running
from support.habits import posts_with_habits
from support.invented_posts import text_about
from support.workspaces import build, configure, deliver

import tagdrift
from tagdrift.errors import UsageError, WorkspaceError
from tagdrift.pipeline.stages.fit import FIT
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.weeks import Week

TEXT = text_about(2)


@pytest.fixture(scope="module")
def suggester(learnt):
    return tagdrift.open(learnt.root)


def names(suggestions):
    return [suggestion.hashtag for suggestion in suggestions]


def test_the_author_counts_and_an_unknown_one_is_as_none(suggester):
    authors = ["Writer3", "@writer7", None, "stranger"]
    third, seventh, nobody, stranger = suggester.suggest([TEXT] * 4, 2, authors, min_score=0)
    assert (names(third), names(seventh)) == (["Topic2", "Sign3"], ["Topic2", "Sign7"])
    assert nobody == stranger
    assert nobody[0].hashtag == "Topic2"
    assert nobody[1].score < 0.3 < third[1].score


def test_a_hashtag_that_nobody_has_used_is_made_of_the_posts_words(suggester):
    (found,) = suggester.suggest([f"{TEXT} Zzkwqxzkw"], top=2)
    assert "Zzkwqxzkw" in names(found)


def test_an_answer_does_not_depend_on_its_batch(suggester, monkeypatch):
    texts = [text_about(topic % 8) + " ba" * topic for topic in range(12)]
    authors = [f"writer{number}" for number in range(12)]
    alone = [
        suggester.suggest([text], 1, [name], min_score=0)[0]
        for text, name in zip(texts, authors, strict=True)
    ]
    monkeypatch.setattr("tagdrift.methods.ranker.candidates._POSTS_AT_ONCE", 5)
    for (found,), (wanted,) in zip(
        suggester.suggest(texts, 1, authors, min_score=0), alone, strict=True
    ):
        assert (found.hashtag, found.score) == (
            wanted.hashtag,
            pytest.approx(wanted.score, abs=0.02),
        )


@pytest.mark.parametrize(
    "text", ["ሰላም ለዓለም", "今日は晴れです", "½", "a", "ba " * 33_000, "x" * 99_000]
)
def test_an_odd_text_gets_probabilities_too(suggester, text):
    (found,) = suggester.suggest([text], explain=True, min_score=0)
    assert found
    assert all(0 <= suggestion.score <= 1 and len(suggestion.hashtag) <= 40 for suggestion in found)


def test_texts_without_a_word_get_nothing(suggester):
    assert suggester.suggest(["", "... https://t.co/a"], explain=True, min_score=0) == [[], []]


def test_low_scores_and_blocked_hashtags_are_left_out(suggester, copy):
    (every,) = suggester.suggest([TEXT], authors=["writer3"], min_score=0)
    assert suggester.suggest([TEXT], authors=["writer3"], min_score=0.4) == [every[:2]]
    with pytest.raises(UsageError, match="from 0 to 1"):
        suggester.suggest([TEXT], min_score=math.nan)
    configure(copy, suggest__blocked=["#TOPIC2", "ｓｉｇｎ３"])
    assert tagdrift.open(copy.root).suggest([TEXT], 3, ["writer3"], min_score=0) == [every[2:]]


def test_an_explanation_names_what_counted_and_the_nearest_posts(suggester):
    ((topic, sign),) = suggester.suggest([TEXT], 2, ["writer3"], explain=True)
    assert next(iter(sign.evidence)) in ("own_posts", "habits", "likely_author")
    assert next(iter(topic.evidence)) not in ("own_posts", "habits", "likely_author")
    assert {post.author for post in sign.posts} == {"Writer3"}
    similarities = [post.similarity for post in topic.posts]
    assert len(similarities) == 3
    assert similarities == sorted(similarities, reverse=True)

    def log_odds_less_evidence(suggestion):
        return math.log(suggestion.score / (1 - suggestion.score)) - sum(
            suggestion.evidence.values()
        )

    assert log_odds_less_evidence(topic) == pytest.approx(log_odds_less_evidence(sign), abs=0.2)


def test_the_command_explains_and_takes_a_least_score(learnt, tagdrift_command):
    def suggest(*options):
        return tagdrift_command("-w", learnt.root, "suggest", TEXT, "--author", "writer3", *options)

    (row,) = suggest("--explain", "--json", "--min-score", "0.4").rows
    assert [set(suggestion) for suggestion in row["suggestions"]] == [
        {"hashtag", "score", "authors", "reason", "evidence", "posts"}
    ] * 2
    assert row["suggestions"][0]["posts"][0]["text"] in suggest("--explain").out
    nothing = suggest("--min-score", "1")
    assert (nothing.status, nothing.out) == (0, "")
    assert "No hashtag scores 1 or more" in nothing.err


@pytest.mark.parametrize("show_posts", [False, True])
def test_http_gives_the_evidence_and_posts_only_if_allowed(learnt, show_posts):
    question = {"texts": [TEXT], "explain": True, "min_score": 0.5}
    with running(learnt.root, **({"show_posts": True} if show_posts else {})) as api:
        answer = api.post("/suggest", json=question)
    (found,) = answer.json()["results"][0]["suggestions"]
    assert (found["hashtag"], "recent" in found["evidence"]) == ("Topic2", True)
    assert ("habit-2021" in answer.text, "Writer" in answer.text) == (show_posts, show_posts)


def test_with_too_little_history_near_posts_vote(workspace):
    deliver(workspace, posts_with_habits("2021-W01", per_week=60))
    build(workspace)
    assert not FIT.result(WorkspaceState(workspace), Week("2021-W01")).is_fitted
    found = tagdrift.open(workspace.root).suggest([TEXT], explain=True)
    assert list(found[0][0].evidence) == ["votes"]
    configure(workspace, knn__ranker="weighted")
    assert tagdrift.open(workspace.root).suggest([TEXT], explain=True) == found


def test_a_damaged_model_is_named_and_a_run_fits_a_lost_one_again(copy, suggester):
    (weights,) = copy.week(Week("2021-W04")).folder.glob("ranker-*.txt")
    weights.write_text(weights.read_text()[:900])
    with pytest.raises(WorkspaceError, match=r"ranker-.*is damaged"):
        tagdrift.open(copy.root)
    weights.unlink()
    with pytest.raises(WorkspaceError, match=r"ranker-.*is missing"):
        tagdrift.open(copy.root)
    assert build(copy) == ["2021-W04"]
    assert tagdrift.open(copy.root).suggest([TEXT]) == suggester.suggest([TEXT])
