"""Completing the hashtag that is being typed."""

import pytest
from support.answerers import CROWD, Asking, by_many, everyday_posts, minute

from tagdrift.serving.options import SuggestOptions
from tagdrift.serving.requests import SuggestionRequest

POSTS = [
    *by_many("#BlackHistoryMonth honouring our elders", 4),
    *by_many("#Prehistoric bones found", 3),
    *by_many("#HistoryClass starts soon", 2),
    *by_many("#Éclair for dessert", 3),
    *by_many("#Bikes are quick", 8, CROWD[:2]),
    *everyday_posts(),
]


@pytest.fixture(scope="module")
def ask():
    return Asking(POSTS)


def test_every_match_is_ranked_by_the_text_and_the_author(ask):
    assert set(ask("", prefix="B")) == {"Baking", "Bikes", "Birds", "BlackHistoryMonth"}
    assert ask("my sourdough loaf", prefix="b")[0] == "Baking"
    assert ask("saw a heron by the pond", prefix="b")[0] == "Birds"
    own, strangers = (
        {found.hashtag: found.score for found in ask.suggestions("", prefix="bi", author=author)}
        for author in (CROWD[0], CROWD[7])
    )
    assert own["Bikes"] > 2 * strangers["Bikes"]
    assert len(ask("", prefix="", top=100)) == 8


@pytest.mark.parametrize("prefix", ["ecl", "ÉCL", "#Écl", "e\u0301cl"])
def test_case_accents_and_a_sign_do_not_matter(ask, prefix):
    assert ask("", prefix=prefix) == ["Éclair"]


@pytest.mark.parametrize("prefix", ["zz", "b" * 500, "\ud800", "*", "isto"])
def test_letters_that_start_no_word_get_nothing(ask, prefix):
    assert ask("fresh sourdough", prefix=prefix) == []


def test_inner_words_follow_the_starts(ask):
    assert ask("honouring our elders", prefix="His") == ["HistoryClass", "BlackHistoryMonth"]


def test_each_has_its_recent_authors_and_a_reason(ask):
    found = {one.hashtag: one for one in ask.suggestions("", prefix="bi", author=CROWD[5])}
    assert (found["Birds"].authors, found["Birds"].reason) == (12, "You have used it")
    assert (found["Bikes"].authors, found["Bikes"].reason) == (2, "Used this week")


def test_no_later_post_is_seen(ask):
    early = ask.suggestions("bones", prefix="", at=minute(6))
    assert early == Asking(POSTS[:6]).suggestions("bones", prefix="", at=minute(6))
    assert {(found.hashtag, found.authors) for found in early} == {
        ("BlackHistoryMonth", 4),
        ("Prehistoric", 2),
    }


def test_controls_reach_past_the_first_matches():
    ask = Asking([post for n in range(60) for post in by_many(f"#Tag{n} word{n}", 2)])
    assert ask("word3", prefix="tag", exclude=("tag?", "tag[", "tag1*", "tag2*", "tag3*"))[4]
    assert ask("", prefix="t", exclude=tuple(f"tag{n}" for n in range(1, 60))) == ["Tag0"]
    assert ask("#Tag7", prefix="tag7", favour=("Tag7Days", "Other")) == ["Tag7Days"]


def test_an_answer_does_not_depend_on_the_others_in_its_call(ask):
    requests = [
        SuggestionRequest("a heron", prefix="b", top=2),
        SuggestionRequest("the late tram was crowded"),
        SuggestionRequest("", CROWD[0], prefix="hi", explain=True),
        SuggestionRequest("", prefix="qq"),
    ]
    alone = [ask.answerer.answer([request], SuggestOptions())[0] for request in requests]
    assert ask.answerer.answer(requests, SuggestOptions()) == alone
    assert list(map(len, alone)) == [2, 1, 2, 0]
