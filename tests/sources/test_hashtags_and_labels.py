import polars as pl
import pytest
from support.invented_exports import POSTS, each, plain
from support.invented_files import ISO, kept, lines, read, table

from tagdrift.posts.hashtags import cleaned_texts
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.reader import FileReader

GLUED = "Out early#Fog #Canal#Bike"


def spellings(path, **options):
    return [found for (found,) in kept(path, "spellings", **options)]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ({"url": "https://www.instagram.com/p/A1/"}, {}, ["Fog", "Canal", "Bike"]),
        ({"id": "7346142051527714993"}, {}, ["Fog", "Canal", "Bike"]),
        ({"diggCount": 1}, {}, ["Fog", "Canal", "Bike"]),
        ({}, {}, ["Fog", "Canal", "Bike"]),
        ({"id": POSTS[0].id}, {}, None),
        ({"retweet_count": 1}, {}, ["Fog", "Canal", "Bike"]),
        ({"text": "Learning c#sharp #Code"}, {}, ["Code"]),
        ({"retweet_num": 1, "text": "#陶艺#慢慢来"}, {}, ["陶艺"]),
        ({"retweet_count": 1, "id": POSTS[0].id}, {}, None),
        ({"id": POSTS[0].id}, {"hashtags": "tiktok"}, ["Fog", "Canal", "Bike"]),
        ({"diggCount": 1}, {"hashtags": "x"}, None),
        ({"微博id": 1}, {}, ["Canal"]),
    ],
)
def test_the_rule_is_the_platforms_or_the_texts_or_the_settings(saved, cells, options, expected):
    path = saved(table([{"date": POSTS[0].iso, "text": GLUED} | cells]))
    assert read(path, **options)["spellings"].to_list() == [expected]


def test_a_weibo_topic_leaves_the_words_around_it_in_the_text(saved):
    texts = ["起雾了#城市 骑行#慢慢骑#陶艺[超话]#", "#2024#新年好"]
    rows = read(saved(table([{"id": 1, "date": ISO, "text": text} for text in texts])))
    assert rows["spellings"].to_list() == [["城市 骑行", "陶艺"], ["2024"]]
    assert cleaned_texts(rows).to_list() == ["起雾了 慢慢骑", "新年好"]


@pytest.mark.parametrize(
    ("text", "listed", "expected"),
    [
        ("Out #Cycling?", "Cycling?", ["Cycling"]),
        ("Out #Cycling.Again", "Cycling.Again", ["Cycling"]),
        ("Out #Ryepic.twitter.com/a", "Ryepic", ["Rye"]),
        ("Out #One #Two", "Two", ["One", "Two"]),
        ("So true #Own", "Own Borrowed", ["Own"]),
        ("So true", "Borrowed", None),
        ("#Own well... https://t.co/a", "Own Borrowed", ["Own"]),
        ("#Own" + " word" * 22 + "… https://t.co/a", "Own Lost", ["Own", "Lost"]),
        ("Home with #covid-19", "covid-19", ["covid-19"]),
        (
            "A long one #First #Sec… https://t.co/a",
            "First Second Third",
            ["First", "Second", "Third"],
        ),
    ],
)
def test_a_collectors_list_is_checked_against_the_text(saved, text, listed, expected):
    rows = each(lambda post: plain(post) | {"hashtags": post.hashtag})
    path = saved(table([*rows, rows[0] | {"text": text, "hashtags": listed}]))
    assert read(path)["spellings"].to_list()[-1] == expected


def test_a_column_that_the_settings_name_is_taken_at_its_word(saved):
    path = saved(table(each(lambda post: plain(post) | {"tags": "Review"})))
    assert spellings(path) == each(lambda post: [post.hashtag])
    assert spellings(path, columns={"hashtags": "tags"}) == [["Review"]] * len(POSTS)
    assert spellings(path, hashtags="labels") == [["Review"]] * len(POSTS)


def test_a_few_hashtags_among_replies_still_outweigh_a_column_of_labels(saved):
    rows = [{"date": ISO, "text": f"@ann Thank you {n}", "label": "positive"} for n in range(15)]
    assert spellings(saved(table([*rows, rows[0] | {"text": "More #Tea"}]))) == [["Tea"]]


def test_a_rare_glued_hashtag_does_not_outweigh_the_names_of_x(saved):
    rows = each(lambda post: {"date": post.iso, "tweet": post.text})
    assert len(spellings(saved(table([*rows, {"date": ISO, "tweet": GLUED}])))) == len(rows)


def labelled(name, cells):
    rows = zip(POSTS, cells, strict=False)
    return [
        plain(post) | {"id": post.number, "text": post.words, name: cell} for post, cell in rows
    ]


@pytest.mark.parametrize(
    "cell",
    [
        "<c#><.net><New York><2024>",
        "|c#|.net|New York|2024|",
        "c#; .net; New York; 2024",
        "c#,.net,New York,2024",
        "['c#', '.net', 'New York', '2024']",
        '["c#", ".net", "New\\u0020York", 2024]',
        '{c#,.net,"New York",2024}',
        '[{"id": 1, "name": "c#"}, {"name": ".net"}, {"name": "New York"}, {"name": "2024"}]',
    ],
)
@pytest.mark.parametrize("name", ["Tags", "hashtags"])
def test_labels_stay_whole_in_any_spelling_of_a_list(saved, name, cell):
    assert spellings(saved(table(labelled(name, [cell])))) == [["c#", ".net", "New York", "2024"]]


@pytest.mark.parametrize(
    ("name", "cells", "options", "expected"),
    [
        ("Category", ["New York", "2024"], {}, [["New York"], ["2024"]]),
        ("tags", ["needs review", "needs review"], {}, [["needs review"]] * 2),
        ("tags", ["c# .net", "sql"], {}, [["c#", ".net"], ["sql"]]),
        ("tags", ["c# .net", "sql"], {"label_separator": ""}, [["c# .net"], ["sql"]]),
        (
            "topics",
            ["Arts, Culture|Sport", "Arts, Culture"],
            {},
            [["Arts, Culture", "Sport"], ["Arts, Culture"]],
        ),
        ("Team", ["A/B"], {"columns": {"hashtags": "Team"}, "label_separator": "/"}, [["A", "B"]]),
    ],
)
def test_a_cell_is_split_as_its_column_shows_or_the_settings_say(
    saved, name, cells, options, expected
):
    assert spellings(saved(table(labelled(name, cells))), **options) == expected


def test_lists_of_labels_stay_whole_in_json_and_parquet(saved, tmp_path):
    rows = labelled("labels", [["good first issue", 'a "b", c'], []])
    pl.DataFrame(rows).write_parquet(parquet := tmp_path / "parquet")
    assert spellings(saved(lines(rows))) == spellings(parquet) == [rows[0]["labels"]]


def test_code_in_a_question_is_no_hashtag(saved):
    row = '<row Id="1" CreationDate="2021-03-14" OwnerUserId="7" Tags="|c#|c++|" Body="{}" />'
    body = "&lt;p&gt;Why #include in C#?&lt;/p&gt;&lt;pre&gt;#region a&lt;/pre&gt;&#xA;"
    reader = FileReader(saved(f"<posts>\n  {row.format(body)}\n</posts>"), ReadOptions())
    (rows,) = reader.rows()
    assert rows.select("author_id", "text", "spellings").rows() == [
        ("7", "Why #include in C#?\n#region a", ["c#", "c++"])
    ]
    assert reader.hashtag_rule == "labels"
