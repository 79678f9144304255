import json
import re
from datetime import UTC, datetime

import polars as pl
import pytest
from support.invented_files import IDS, ISO, WHEN, lines, read, table

from tagdrift.errors import SourceError
from tagdrift.sources import normalize

HEADER = "id,created_at,text\n"
CLEAN = f'{HEADER}1,{ISO},"Rain, again\n#Weather"\n2,{ISO},Sun #Café\n'
POSTS = [("1", WHEN, "Rain, again\n#Weather", None), ("2", WHEN, "Sun #Café", None)]


def posts(path, **options):
    return read(path, **options).select("id", "created_at", "text", "dropped").rows()


def separated(separator):
    return CLEAN.replace(",", separator).replace(f"Rain{separator}", "Rain,")


@pytest.mark.parametrize(
    "text",
    [
        *map(separated, [",", ";", "\t", "|", ", "]),
        "sep=;\n" + separated(";"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "Posts of March,,\nDate,2021-03-15\n\n" + CLEAN,
        CLEAN.replace("\n2", "\n\n  \n,,\n2") + ",,\n\n",
        CLEAN.replace("\n2", f"\n{HEADER}2"),
        CLEAN.replace(HEADER, "Tweet ID ,Created At (UTC),FULL-TEXT\n"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("\n1,", "\n'1,").replace("\n2,", "\n2.0,"),
        CLEAN.replace(HEADER, "id,date,time,text,notes\n").replace(ISO, "3/14/21,2:21:20 PM"),
    ],
)
def test_a_table_as_people_save_it_reads_as_the_clean_one(saved, text):
    assert posts(saved(text)) == POSTS


def test_another_encoding_is_refused_until_named_and_then_spares_unicode_files(saved):
    with pytest.raises(SourceError, match=r"(?s)line 4, is not UTF-8.*read\.encoding"):
        read(saved(CLEAN.encode("cp1252")))
    assert posts(saved(CLEAN.encode("cp1252")), encoding="cp1252") == POSTS
    assert posts(saved(CLEAN), encoding="cp1252") == POSTS


def test_named_columns_win_and_spare_files_that_lack_them(saved):
    columns = {"id": "key", "time": "When", "text": "what.said"}
    rows = [{"key": i, "when": ISO, "what": {"said": t}, "text": "no"} for i, _, t, _ in POSTS]
    assert posts(saved(lines(rows)), columns=columns) == POSTS
    assert posts(saved(CLEAN), columns=columns) == POSTS


def test_bad_rows_are_located_by_their_true_line(saved):
    rows = [
        "A title",
        HEADER.strip(),
        f'1,{ISO},"Three\n\nlines #a"',
        f",{ISO},No id #a",
        "3,soon,No date #a",
        "4,2999-01-01,Too late #a",
        f"5,{ISO},",
        f"6,{ISO},A stray, comma #a",
        f'7,{ISO},"A quote left open #a',
        f"8,{ISO},RT @ann: Hello #a",
        f'9,{ISO},"Hello" she said #a',
        f"10,{ISO},No hashtag",
        f'11,{ISO},"Cut #sho',
    ]
    found = read(saved("\n".join(rows)))
    assert found.select("line", "id", "dropped").rows() == [
        (3, "1", None),
        (6, None, "no_id"),
        (7, "3", "bad_date"),
        (8, "4", "future_date"),
        (9, "5", "no_text"),
        (10, "6", "malformed"),
        (11, "7", "malformed"),
        (12, "8", "repost"),
        (13, "9", None),
        (14, "10", "no_hashtag"),
        (15, "11", "malformed"),
    ]
    assert found["text"][8] == '"Hello" she said #a'


@pytest.mark.parametrize(
    "cell",
    [
        "Café b",
        "#Café, #b",
        "#Café#b",
        "Café;b",
        "Café|b|CAFÉ",
        "['Café', 'b']",
        "['Café' 'b']",
        r'["#Caf\u00e9", "#b"]',
        'c("Café", "b")',
        "{Café,b}",
        "[{'text': 'Café', 'indices': [1, 5]}, {'text': 'b', 'indices': [6, 8]}]",
    ],
)
def test_a_hashtags_column_wins_in_any_spelling_of_a_list(saved, cell):
    path = saved(table([{"id": 1, "date": ISO, "text": "Hello #other", "hashtags": cell}]))
    assert read(path)["spellings"].to_list() == [["Café", "b"]]


@pytest.mark.parametrize("cell", ["", "[]", "NA", "character(0)", "1", "TRUE"])
def test_without_hashtags_in_the_column_they_are_found_in_the_text(saved, cell):
    path = saved(table([{"id": 1, "date": ISO, "text": "Hello #Other", "hashtags": cell}]))
    assert read(path)["hashtags"].to_list() == [["other"]]


def test_entities_are_read_exactly_once(saved):
    texts = ["&amp;amp; &amp;#39; #a", "&quot;&#39;&amp;lt; ?a=1&copy=2 #a"]
    path = saved(table([{"id": 1, "date": ISO, "text": text} for text in texts]))
    assert read(path)["text"].to_list() == ["&amp; &#39; #a", "\"'&lt; ?a=1&copy=2 #a"]


@pytest.mark.parametrize(
    "time", [WHEN, WHEN.replace(tzinfo=None), ISO, int(WHEN.timestamp()), WHEN.timestamp() * 1000]
)
def test_parquet_columns_may_have_any_fitting_type(tmp_path, time):
    frame = pl.DataFrame({"ID": [int(IDS[0])], "Date": [time], "text": "Hi", "tags": [["A", "b"]]})
    frame.write_parquet(path := tmp_path / "posts")
    assert read(path).rows() == [(IDS[0], WHEN, None, None, "Hi", ["a", "b"], ["A", "b"], 1, None)]


@pytest.mark.parametrize("form", ["csv", "ndjson", "json", "parquet"])
def test_rows_keep_their_order_across_batches(tmp_path, form):
    count = normalize.BATCH_ROWS + 7
    frame = pl.select(
        id=pl.int_range(count), date=datetime(2021, 1, 1, tzinfo=UTC), text=pl.lit("#a")
    )
    getattr(frame, f"write_{form}")(path := tmp_path / "posts")
    rows = read(path).filter(pl.col("dropped").is_null())
    assert rows["id"].to_list() == [str(n) for n in range(count)]
    assert (rows["line"] == frame["id"] + (2 if form == "csv" else 1)).all()


@pytest.mark.parametrize("text", ["", "\n \n", "\ufeff", HEADER, "[]", '{"data": []}'])
def test_an_empty_file_yields_nothing(saved, text):
    assert read(saved(text)).is_empty()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,date,words\n1,2021-03-14,Secret\n", r"the text of.*id, date, words.*text = "),
        ("id,when,what\n1,2021-03-14,Secret\n", r"the text of.*read\.id_list"),
        (json.dumps({"a": 1, "b": "Secret"}), "the time or text of.*are: a, b"),
        ("foo,bar\n1,2\n", "holds no posts.*are: foo, bar"),
        ("id,value\n1,2\n2,5\n", "holds no posts"),
        ("1,2\n3,4\n", "holds no posts"),
        (",".join(f"c{n}" for n in range(40)) + "\n" + "1," * 39, "c38, c39"),
        (f"when,a,b\n{ISO},Secret one #a,Secret two #b\n", 'could be the text.*text = "b"'),
        ("Secret thoughts, and more of them\nSecret again\n", "no table with a time and a text"),
        (bytes(range(256)) * 4, "binary"),
        (b"PAR1 Secret", "damaged Parquet"),
        (b"\x1f\x8b Secret Secret", "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_never_quoted(saved, content, message):
    with pytest.raises(SourceError) as refusal:
        read(path := saved(content))
    assert re.search(f"(?s){message}", refusal.value.for_terminal())
    assert str(path) in refusal.value.cause
    assert "Secret" not in str(refusal.value).replace(str(path), "")


@pytest.mark.parametrize(
    "cells",
    [
        {"text": "<U+0001F375> &amp;\n#<U+6771><U+4EAC>", "hashtags": "<U+6771><U+4EAC>"},
        {"text": repr("🍵 &amp;\n#東京".encode())},
        {"content": '<p>🍵 &amp;<br><a href="/tags/a">#<span>東京</span></a></p>'},
    ],
)
def test_text_is_as_posted_after_r_python_or_mastodon_encoded_it(saved, cells):
    rows = read(saved(table([{"id": 1, "created_at": ISO, **cells}])))
    assert rows.select("text", "hashtags").rows() == [("🍵 &\n#東京", ["東京"])]


@pytest.mark.parametrize(
    "cells",
    [
        {"user_id": 7, "user_name": "Ann Other", "user_screen_name": "ann"},  # Hydrator, twarc
        {"from_user": "ann", "from_user_id_str": 7},
        {"user": {"id": 7, "name": "Ann, O'Other", "screen_name": "ann", "protected": False}},
        {"user": {"_type": "User", "username": "ann", "id": 7}},
    ],
)
def test_the_author_is_the_handle(saved, cells):
    rows = read(saved(table([{"id": 1, "created_at": ISO, "text": "Tea #a", **cells}])))
    assert rows.select("author", "author_id").rows() == [("ann", "7")]


def test_an_object_in_a_cell_still_marks_a_post_as_protected_or_reposted(saved):
    post = {"id": 1, "created_at": ISO, "text": "Tea #a"}
    posts = [post | {"user": {"id": 7, "protected": True}}, post | {"reblog": {"id": 2}}, post]
    assert read(saved(table(posts)))["dropped"].to_list() == ["not_public", "repost", None]


def test_a_date_saved_as_midnight_still_takes_its_clock(saved):
    rows = read(saved("id,date,time,text\n1,2021-03-14 00:00:00,14:21:20,Tea #a\n"))
    assert rows["created_at"].to_list() == [WHEN]
