import re
import sys

import polars as pl
import pytest
import yaml
from support.shared_data import shared_file

from tagdrift.posts.hashtags import composed, find_hashtags, with_keys, without_hashtags


def apply(rule, text):
    return pl.DataFrame({"text": [text]}).select(rule(pl.col("text"))).to_series().to_list()[0]


def test_twitter_text_conformance():
    source = shared_file("data/formats/hashtag-conformance.yml").read_text(encoding="utf-8")
    # The file spells some astral characters in a way that only Ruby's YAML reads.
    source = re.sub(r"\\u\{(\w+)\}", lambda escape: chr(int(escape[1], 16)), source)
    groups = yaml.safe_load(source)["tests"]
    cases = [case for name in groups if name.startswith("hashtags") for case in groups[name]]
    assert len(cases) == 76
    for case in cases:
        expected = [tag["hashtag"] if isinstance(tag, dict) else tag for tag in case["expected"]]
        assert apply(find_hashtags, case["text"]) == expected, case["description"]


@pytest.mark.parametrize(
    ("text", "hashtags"),
    [
        ("#one, (#two) and ＃three", ["one", "two", "three"]),
        ("#COVID-19", ["COVID"]),
        ("#2020 #_1 #2020a", ["2020a"]),
        ("it&#x27;s C#sharp", []),
        ("#one#two ##three", ["three"]),
        ("#\ufe0f\u20e3 #\ufe0f\u20e3key", []),
        ("example.org/#part https://example.org/a#b #real", ["real"]),
        ("#https://example.org/#part", []),
        ("https://t.co/abc。#タグ", ["タグ"]),
        ("#किताब", ["किताब"]),
    ],
)
def test_hashtag_rules(text, hashtags):
    assert apply(find_hashtags, text) == hashtags


def test_spellings_of_one_hashtag_share_a_key():
    posts = with_keys(pl.DataFrame({"spellings": [["Straße", "ＡＢ", "STRASSE", "ab"], []]}))
    assert posts["hashtags"].to_list() == [["strasse", "ab"], []]
    assert posts["spellings"].to_list() == [["Straße", "ＡＢ"], []]


def test_hashtags_and_links_leave_the_text():
    text = "We are #1!\n#Proud of it#too https://t.co/x pic.twitter.com/y"
    assert apply(without_hashtags, text) == "We are #1! of it"


def test_every_kind_of_space_becomes_one_plain_space():
    assert apply(without_hashtags, "a b  c\td\u00a0e \x00\n f\x7fg") == "a b c d e f g"


def test_no_text_that_nfc_would_change_is_spared_it():
    characters = [chr(code) for code in range(sys.maxunicode) if not 0xD800 <= code < 0xE000]
    texts = pl.Series("text", [f"e{mark}{mark}" for mark in characters] + [None])
    assert texts.to_frame().select(composed(pl.col("text")))["text"].equals(texts.str.normalize())
