"""The command, Python and HTTP take the same controls, and give the same answers."""

import re
from dataclasses import asdict

import pytest
from support.invented_posts import text_about

import tagdrift
from tagdrift.errors import UsageError

TEXT = text_about(3)


@pytest.fixture(scope="module")
def suggester(served_root):
    return tagdrift.open(served_root)


@pytest.mark.parametrize(
    ("text", "flags", "fields", "is_right"),
    [
        (TEXT, [], {}, lambda found: found[0] == "Topic3"),
        (TEXT, ["--min-score", 0], {"min_score": 0}, lambda found: len(found) == 5),
        (TEXT, ["--prefix", "#TO"], {"prefixes": ["#TO"]}, lambda found: found[0] == "Topic3"),
        (TEXT, ["--prefix", "q"], {"prefixes": ["q"]}, lambda found: not found),
        ("", ["--prefix", "extra4"], {"prefixes": ["extra4"]}, lambda found: found == ["extra4"]),
        ("", ["--prefix", ""], {"prefixes": [""]}, lambda found: len(found) == 5),
        (
            TEXT,
            ["--exclude", "#topic*, extra1", "--exclude", "extra2", "--min-score", 0],
            {"exclude": ["#topic*", "extra1", "extra2"], "min_score": 0},
            lambda found: "extra3" in found and not re.search("Topic|extra[12]", str(found)),
        ),
        (TEXT, ["--favour", "#BakeSale"], {"favour": ["BakeSale"]}, lambda got: "BakeSale" in got),
    ],
)
def test_each_control_is_alike_everywhere(
    api, suggester, served_root, tagdrift_command, text, flags, fields, is_right
):
    (found,) = suggester.suggest([text], **fields)
    assert is_right([suggestion.hashtag for suggestion in found])
    assert all(suggestion.reason for suggestion in found)
    expected = [{"suggestions": list(map(asdict, found))}]
    assert api.post("/suggest", json={"texts": [text], **fields}).json()["results"] == expected
    assert tagdrift_command("-w", served_root, "suggest", text, *flags, "--json").rows == expected


def test_each_text_has_its_own_prefix(suggester):
    plain, completed = suggester.suggest([TEXT] * 2, top=1, prefixes=[None, "ex"])
    assert (plain[0].hashtag, completed[0].hashtag[:-1]) == ("Topic3", "extra")


def test_the_command_shows_a_completion_s_authors_and_reason(
    suggester, served_root, tagdrift_command
):
    ((found,),) = suggester.suggest([""], prefixes="topic3")
    printed = tagdrift_command("-w", served_root, "suggest", "--prefix", "topic3").out
    assert printed.split(None, 1)[1].split() == (
        f"#Topic3 {found.authors} recent authors {found.reason}".split()
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"prefixes": []}, "as many `prefixes`"),
        ({"prefixes": ["x" * 201]}, "200 characters"),
        ({"prefixes": [7]}, "string"),
        ({"exclude": [f"x{number}" for number in range(1_001)]}, "at most 1,?000"),
        ({"exclude": ["#"]}, "empty hashtag"),
        ({"favour": [f"x{number}" for number in range(101)]}, "at most 100"),
        *(({"favour": ["#Café", name]}, "Entry 2 .* no hashtag") for name in ("A b", "A*", "<b>")),
    ],
)
def test_a_control_past_its_limit_is_refused(api, suggester, fields, cause):
    with pytest.raises(UsageError, match=cause):
        suggester.suggest([TEXT], **fields)
    response = api.post("/suggest", json={"texts": [TEXT], **fields})
    assert response.status_code == 422
    assert re.search(cause, response.json()["detail"])
