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


def test_an_inner_word_leads_only_where_the_text_speaks_for_it(ask):
    assert ask("", prefix="His") == ["HistoryClass", "BlackHistoryMonth"]
    assert ask("honouring our elders", prefix="His") == ["BlackHistoryMonth", "HistoryClass"]


def test_a_typed_accent_is_kept_to():
    ask = Asking([*by_many("feliz #año", 5), *by_many("feliz #ano", 8)])
    assert (ask("", prefix="añ"), ask("", prefix="an")) == (["año", "ano"], ["ano"])


def test_letters_with_a_stroke_and_arabic_vowels_are_found_without_them():
    typed = {
        "Łódź": "lod",
        "København": "kob",
        "I\u015f\u0131k": "isik",
        "Đông": "do",
        "مُحَمَّد": "محم",
    }
    ask = Asking([post for hashtag in typed for post in by_many(f"here #{hashtag}", 2)])
    assert [ask("", prefix=prefix) for prefix in typed.values()] == [[name] for name in typed]


@pytest.mark.parametrize("prefix", ["t", "ta", "tag1"])
def test_a_longer_list_starts_as_a_shorter_one_does(prefix):
    names = [f"{start}Tag{n}" for n in range(45) for start in ("", "My")]
    ask = Asking(
        [post for n, name in enumerate(names) for post in by_many(f"#{name} w", 2 + n % 5)]
    )
    longest = ask("w", prefix=prefix, top=100)
    assert all(ask("w", prefix=prefix, top=top) == longest[:top] for top in (1, 5, 20))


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
