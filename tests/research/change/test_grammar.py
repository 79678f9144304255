import gzip
import json
import sys

import pytest
from support.change_texts import write_texts

from tagdrift.research.change.scorers import grammar

NOUNS = {"lass": "lass", "lasses": "lass", "mouse": "mouse", "mice": "mouse", "tree": "tree"}


def sentences(plural_lasses):
    """`lass` loses its plural. The others stay as they are."""
    nouns = ["lasses"] * plural_lasses + ["lass"] * (40 - plural_lasses)
    nouns += ["mice", "mouse", "tree", "tree"] * 10
    return [["we", "saw", noun, str(number)] for number, noun in enumerate(nouns)]


def number_of(noun):
    return "Number=Sing" if NOUNS[noun] == noun else "Number=Plur"


def conllu(words):
    noun = words[2]
    rows = [
        ["1-2", "wesaw", *"________"],
        ["1", "we", "we", "PRON", "_", "_", "2", "nsubj", "_", "_"],
        ["2", "saw", "see", "VERB", "_", "Tense=Past", "0", "root", "_", "_"],
        ["3", noun, NOUNS[noun], "NOUN", "_", number_of(noun), "2", "obj", "_", "_"],
        ["4", words[3], "tree", "VERB", "_", "_", "3", "nummod", "_", "_"],
    ]
    return "\n".join(["# text = " + " ".join(words), *map("\t".join, rows), ""])


@pytest.fixture
def parses(tmp_path):
    return [write_texts(tmp_path / f"{n}.conllu", map(conllu, sentences(n))) for n in (32, 4)]


@pytest.fixture
def texts(tmp_path):
    return [write_texts(tmp_path / f"{n}.txt", map(" ".join, sentences(n))) for n in (32, 4)]


@pytest.fixture
def parser(tmp_path, monkeypatch):
    pipeline = pytest.importorskip("spacy").blank("en")
    rules = pipeline.add_pipe("attribute_ruler")
    for noun, lemma in NOUNS.items():
        marks = {"LEMMA": lemma, "POS": "NOUN", "MORPH": number_of(noun), "DEP": "obj"}
        rules.add([[{"LOWER": noun}]], marks)
    pipeline.to_disk(tmp_path / "parser")
    monkeypatch.setenv("TAGDRIFT_CHANGE__PARSER", str(tmp_path / "parser"))


GRAMMAR = "--method", "grammar", "--words", "lass,mouse,tree_nn", "--json"


def assert_lass_lost_its_plural(rows):
    assert [(row["word"], row["earlier"], row["p_value"] < 0.05) for row in rows][:1] == [
        ("lass", 40, True)
    ]
    assert [row["moved"] for row in rows] == [
        *("Number: plural (80% → 10%) to singular (20% → 90%)", "", "")
    ]
    assert [row["later"] for row in rows] == [40, 20, 20]


def test_parsed_files_need_no_parser_however_they_are_saved(change, parses, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    rows = change(*parses, *GRAMMAR, "--out", tmp_path / "report.html").rows
    assert_lass_lost_its_plural(rows)
    page = (tmp_path / "report.html").read_text()
    assert "plural (80% → 10%) to singular" in page
    assert "<mark>lasses</mark>" in page

    saved = parses[0].read_text().replace("\n\n", "\n").replace("\n", "\r\n")
    (tmp_path / "parsed.txt.gz").write_bytes(gzip.compress(saved.encode("utf-8-sig")))
    assert change(tmp_path / "parsed.txt.gz", parses[1], *GRAMMAR).rows == rows
    assert change(*parses, "--words", "lass,saw tree", "--json").rows[1]["status"] == "scored"

    parses[0].write_text(parses[0].read_text().replace("\t", " "))
    assert "line 2, is not a line of CoNLL-U" in change(*parses, *GRAMMAR).err


def test_a_parsed_period_is_compared_with_a_plain_one_by_form_alone(change, parses, texts):
    assert "labels do not compare" in change(parses[0], texts[1], *GRAMMAR).err
    (row,) = change(parses[0], texts[0], "--words", "lass", "--json").rows
    assert (row["earlier"], row["later"]) == (8, 8)


def test_texts_in_another_language_than_the_parsers_are_refused(change, parser, tmp_path):
    texts = write_texts(tmp_path / "de.txt", (f"lass uns heute gehen {n}" for n in range(300)))
    assert "not in the language of" in change(texts, texts, *GRAMMAR).err


def test_plain_texts_and_marked_usages_are_parsed(change, texts, parser, tmp_path):
    assert_lass_lost_its_plural(change(*texts, *GRAMMAR).rows)
    usages = (
        {"word": NOUNS[noun], "period": period, "text": f"{n} {noun}.", "start": 5, "end": 7}
        for period, plurals in (("earlier", 32), ("later", 4))
        for _, _, noun, number in sentences(plurals)
        for n in [number.zfill(4)]
    )
    path = write_texts(tmp_path / "usages.jsonl", map(json.dumps, usages))
    assert_lass_lost_its_plural(change("--usages", path, "--method", "grammar", "--json").rows)


def test_a_missing_parser_or_extra_names_what_installs_it(change, texts, monkeypatch):
    pytest.importorskip("spacy")
    monkeypatch.setenv("TAGDRIFT_CHANGE__PARSER", "xx_core_none_sm")
    assert "python -m spacy download xx_core_none_sm" in change(*texts, *GRAMMAR).err
    monkeypatch.setenv("TAGDRIFT_CHANGE__PARSER", "blank:en")
    assert "neither features nor relations" in change(*texts, *GRAMMAR).err
    grammar._pipeline.cache_clear()
    monkeypatch.setitem(sys.modules, "spacy", None)
    assert "pip install '.[grammar]'" in change(*texts, *GRAMMAR).err
