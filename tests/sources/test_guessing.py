"""Columns that are found by what they hold."""

import json
import re

import polars as pl
import pytest
from support.invented_exports import POSTS, each, plain
from support.invented_files import kept, lines, read, table

from tagdrift.errors import SourceError
from tagdrift.sources.guessing import find_columns
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.reader import FileReader

DERIVED = r"d-[0-9a-f]{16}"
OWN = r"17\d{17}"

# Each table, and the shape of its ids.
TABLES = {
    "names that say nothing": (
        lambda p: {"a": p.id, "b": 7, "c": p.author, "d": p.iso, "e": p.text, "f": "positive"},
        OWN,
    ),
    "French": (
        lambda p: {"Auteur": p.author, "Publié le": f"{p.at:%d/%m/%Y %R}", "Contenu": p.text},
        DERIVED,
    ),
    "a date and a clock": (
        lambda p: {
            "Datum": f"{p.at:%d.%m.%Y}",
            "Uhr": f"{p.at:%R}",
            "Wer": p.author,
            "Was": p.text,
        },
        DERIVED,
    ),
    "a profile beside the post": (
        lambda p: {
            "user_name": p.author,
            "user_description": f"I am number {p.number} and like #Soup",
            "user_created": "2015-01-01 10:00:00",
            "scraped_at": "2024-04-01 10:00:00",
            "TweetAt": p.iso,
            "OriginalTweet": p.text,
        },
        DERIVED,
    ),
    "Meta's Content Library": (
        lambda p: {
            "creation_time": p.iso,
            "modified_time": "2024-04-01T10:00:00Z",
            "id": 10**15 + p.number,
            "post_owner.name": "Made Up",
            "post_owner.username": p.author,
            "text": p.text,
        },
        r"10{14}\d",
    ),
    "comments beside the post": (
        lambda p: (
            {"caption": p.text, "id": p.id, "timestamp": p.iso}
            | {"latestComments/0/ownerUsername": f"fan_{p.number}", "ownerUsername": p.author}
        ),
        OWN,
    ),
    "Weibo's columns": (
        lambda p: (
            {"源微博正文": f"So {p.text}", "正文": p.text, "日期": f"{p.at:%F}"}
            | {"完整日期": p.iso, "用户昵称": p.author}
        ),
        DERIVED,
    ),
    "TikTok's research API": (
        lambda p: {
            "id": 7 * 10**18 + p.unix,
            "create_time": p.unix,
            "username": p.author,
            "voice_to_text": f"so today we try number {p.number}",
            "video_description": p.text,
        },
        r"70+\d+",
    ),
    "a row number beside the post's id": (
        lambda p: plain(p) | {"id": p.number, "video_id": p.id},
        OWN,
    ),
    "a row number beside the post's link": (
        lambda p: plain(p) | {"id": p.number, "where": f"https://x.com/{p.author}/status/{p.id}"},
        OWN,
    ),
    "a row number beside another post's id": (
        lambda p: plain(p) | {"id": p.number, "reply_to_id": p.id},
        r"\d",
    ),
    "a shared article's link": (
        lambda p: {"date": p.iso, "text": p.text, "user": p.author, "url": "https://a.example/b"},
        DERIVED,
    ),
    "counts that all differ": (
        lambda p: {"date": p.iso, "text": p.text, "user": p.author, "n": 9_000 % (p.number + 7)},
        DERIVED,
    ),
    "a bare date beside the time": (
        lambda p: {"id": p.id, "date": f"{p.at:%F}", "s": p.iso, "text": p.text, "by": p.author},
        OWN,
    ),
    "a usual name for another thing": (
        lambda p: {"date": p.iso, "content": "photo", "words": p.text, "user": p.author},
        DERIVED,
    ),
}


def assert_the_posts(path, id_shape):
    found = kept(path, "id", "created_at", "author", "text")
    assert [row[1:] for row in found] == each(lambda post: (post.at, post.author, post.text))
    assert all(re.fullmatch(id_shape, row[0]) for row in found)
    assert len({row[0] for row in found}) == len(POSTS)


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_read_by_its_values_and_says_so(saved, name):
    row, id_shape = TABLES[name]
    assert_the_posts(path := saved(table(each(row))), id_shape)
    list((reader := FileReader(path, ReadOptions())).rows())
    assert bool(reader.notes) == (name != "a row number beside another post's id")


@pytest.mark.parametrize("form", ["lines", "parquet", "no header", "a title"])
def test_any_format_is_guessed_alike(saved, form):
    rows = each(TABLES["names that say nothing"][0])
    texts = {
        "no header": table(rows, "\t").partition("\n")[2],
        "a title": "Tweets;;\nExported;2024-04-01;\n\n" + table(rows, ";"),
    }
    path = saved(texts.get(form, lines(rows)))
    if form == "parquet":
        pl.DataFrame(rows).with_columns(vector=pl.lit([0.5]), image=b"\xff").write_parquet(path)
    assert_the_posts(path, OWN)


def test_a_derived_id_depends_on_the_post_and_not_on_how_it_is_saved_or_read(saved):
    post = {"date": "2024-03-04 09:03", "user": "ann", "text": "Tea & cake #Tea"}

    def id_of(changes, **options):
        return read(saved(table([post | changes])), **options)["id"].item()

    assert id_of({}) == "d-b897ef8db9625642"  # ledgers hold it
    assert id_of({"text": "Tea &amp;  cake #Tea", "user": "@Ann"}) == id_of({})
    assert id_of({}, timezone="Asia/Tokyo") == id_of({})
    for order in ("day-first", "month-first"):
        assert id_of({"date": "04/03/2024 9:03"}, date_order=order) == id_of({})
    others = [{"date": "2024-03-04 09:04"}, {"user": "bob"}, {"text": "Tea & buns #Tea"}]
    assert id_of({}) not in map(id_of, others)


def test_two_plausible_texts_are_shown_with_examples_only_on_a_terminal(saved):
    rows = each(lambda p: {"when": p.iso, "one": p.text, "two": f"\x1bAnd so: {p.text}"})
    with pytest.raises(SourceError) as refusal:
        read(saved(table(rows)))
    assert 'text = "one"  such as "The kettle' in refusal.value.for_terminal()
    assert r'text = "two"  such as "\u001bAnd so' in refusal.value.for_terminal()
    assert "kettle" not in str(refusal.value)


def test_a_table_of_accounts_holds_no_posts(saved):
    rows = each(lambda p: {"created_at": p.iso, "description": p.text, "followers_count": 3})
    with pytest.raises(SourceError, match="holds no posts"):
        read(saved(json.dumps(rows)))


def test_an_author_in_doubt_is_mentioned_and_refuses_no_table_of_usual_names(saved):
    rows = each(
        lambda p: {
            "id": p.id,
            "date": p.iso,
            "text": p.text,
            "a": p.author,
            "b": p.author[1:] + "_",
        }
    )
    reader = FileReader(saved(table(rows)), ReadOptions())
    assert pl.concat(reader.rows())["author"].is_null().all()
    assert reader.notes == ['took no author; set `read.columns.author` if it is "a" or "b"']


def test_texts_alone_are_enough_to_ask_for_suggestions():
    drafts = pl.DataFrame(each(lambda p: {"n": p.number, "draft": p.words, "who": p.author}))
    assert find_columns(drafts, "drafts", ReadOptions()).fields == {
        "text": "draft",
        "author": "who",
    }


def unnamed(spell):
    return table(each(lambda p: {"a": spell(int(p.id)), "b": p.iso, "c": p.text}))


@pytest.mark.parametrize("separator", ",. \xa0")
def test_an_unnamed_id_that_a_spreadsheet_grouped_is_still_the_id(saved, separator):
    path = saved(unnamed(lambda id_: f"{id_:,}".replace(",", separator)))
    assert kept(path, "id") == each(lambda post: (post.id,))


@pytest.mark.parametrize("spell", ["{}.0".format, "{:.5E}".format])
def test_an_unnamed_id_that_a_spreadsheet_rounded_is_refused(saved, spell):
    with pytest.raises(SourceError, match="a spreadsheet rounded"):
        read(saved(unnamed(spell)))
