"""Columns that only look like a post's id, time, text or labels."""

import pickle

import polars as pl
import pytest
from support.invented_exports import POSTS, each, plain
from support.invented_files import ISO, kept, lines, read, table

from tagdrift.errors import SourceError
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.reader import FileReader, is_id_list

NUMBERS = each(lambda post: str(post.number))


def column(path, name):
    return [value for (value,) in kept(path, name)]


def notes(path, earlier=None):
    list((reader := FileReader(path, ReadOptions(), earlier)).rows())
    return " ".join(reader.notes), reader.guesses


@pytest.mark.parametrize(
    "content",
    [
        "annb,Secret words here,sick\nannb,Other words here,well\n",
        f"annb,Secret one of many,never,Secret two of many\ncy,a #b c,{ISO},d #e f\n",
        '{"annb": {"bio": "Secret"}}',
    ],
)
def test_what_passes_for_a_header_is_quoted_only_on_a_terminal(saved, content):
    with pytest.raises(SourceError) as refusal:
        read(path := saved(content))
    assert "[read.columns]" in refusal.value.for_terminal()
    logged = repr(refusal.value) + str(refusal.value) + str(pickle.dumps(refusal.value))
    assert not any(word in logged.replace(str(path), "") for word in ("annb", "Secret"))


def test_notes_give_places_where_the_header_may_be_a_post(saved):
    names = ("annb", "A secret of my own", "never")
    rows = each(lambda p: dict(zip(names, (p.author, p.text, p.iso), strict=True)))
    said, _ = notes(saved(table(rows)))
    assert said.startswith("took column 2 for the text, column 3 for the time, column 1 for")


@pytest.mark.parametrize(
    ("name", "cell", "is_the_id"),
    [
        ("expanded_url", "https://x.com/other/status/{id}", False),
        ("url", "https://x.com/other/status/{id}", False),
        ("url", "https://x.com/i/web/status/{id}", True),
        ("permalink", "https://x.com/renamed/status/{id}", True),
        ("media_id", "{id}", False),
        ("order_id", "{id}", False),
        ("videoId", "{id}", True),
    ],
)
def test_a_usual_id_yields_only_to_the_posts_own(saved, name, cell, is_the_id):
    rows = each(lambda p: plain(p) | {"id": p.number, name: cell.format(id=p.id)})
    assert column(saved(table(rows)), "id") == (each(lambda p: p.id) if is_the_id else NUMBERS)


@pytest.mark.parametrize(
    ("name", "link", "start"),
    [
        ("link", "https://news.example/{n}", "d-"),
        ("expanded_url", "https://x.com/other/status/176820115668800883{n}", "d-"),
        ("link", "https://forum.example/{author}/{n}", "https"),
        ("permalink", "https://forum.example/{n}", "https"),
    ],
)
def test_links_that_all_differ_are_ids_only_if_they_are_the_posts(saved, name, link, start):
    rows = each(
        lambda p: (
            {"date": p.iso, "text": p.text, "user": p.author}
            | {name: link.format(n=p.number, author=p.author)}
        )
    )
    assert {post_id[: len(start)] for post_id in column(saved(table(rows)), "id")} == {start}


@pytest.mark.parametrize(
    "times",
    [
        lambda p: {"timestamp": "2024-06-01T10:00:00Z", "date_posted": p.iso},
        lambda p: {"timestamp": "2024-06-01T10:00:00Z", "pubDate": p.iso},
        lambda p: {"timestamp": p.iso, "article_published": "2024-01-01T10:00:00Z"},
        lambda p: {"timestamp": p.iso, "createTime": "2024-06-01T10:00:00Z"},
        lambda p: {"timestamp": p.iso, "post_time": f"{p.at:%F} {p.at.hour - 5:02}:03"},
    ],
)
def test_the_time_is_that_of_posting_and_not_of_collecting(saved, times):
    path = saved(table(each(lambda p: {"id": p.id, "text": p.text} | times(p))))
    assert column(path, "created_at") == each(lambda post: post.at)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"label": "positive"}, []),
        ({"tags": "bread rye"}, [["bread", "rye"]]),
        ({"hashtags": "Rye, 2024"}, [["Rye"]]),
    ],
)
def test_a_platforms_posts_have_no_labels_unless_asked(saved, cells, expected):
    path = saved(table(each(lambda p: plain(p) | {"text": p.words} | cells)))
    assert column(path, "spellings") == expected * len(POSTS)
    assert ('no labels from "label"' in notes(path)[0]) == ("label" in cells)


def test_the_settings_that_the_note_gives_take_the_labels(saved):
    path = saved(table(each(lambda p: plain(p) | {"hashtags": p.hashtag, "topic": "Home life"})))
    assert 'no labels from "topic"; for those, set `read.hashtags = "labels"`' in notes(path)[0]
    settings = {"hashtags": "labels", "columns": {"hashtags": "topic"}}
    assert kept(path, "spellings", **settings) == [(["Home life"],)] * len(POSTS)


def test_tickets_that_mention_people_keep_their_labels_beside_a_stray_hashtag(saved):
    rows = [{"date": ISO, "text": f"@help It broke {n} times", "queue": "Bugs"} for n in range(30)]
    path = saved(table([*rows, rows[0] | {"text": "It broke #fail"}]))
    assert column(path, "spellings") == [["Bugs"]] * 31


@pytest.mark.parametrize(
    ("city", "expected"), [("Oslo", ["None", "NA", "null"]), ("NA", ["None", "null"])]
)
def test_a_word_for_nothing_is_a_label_unless_the_table_writes_blanks_so(saved, city, expected):
    rows = [
        {"date": post.iso, "text": post.words, "city": city, "label": label}
        for post, label in zip(POSTS, ["Fog", "None", "NA", "null", "NaN"], strict=True)
    ]
    assert column(saved(table(rows)), "spellings") == [[label] for label in ["Fog", *expected]]


@pytest.mark.parametrize(
    "cells",
    [
        lambda p: {"WhoCanView": ["Everyone", "Only me", "Friends"][min(p.number, 2)]},
        lambda p: {"是否原创": not p.number},
        lambda p: {"是否为原创微博": not p.number},
        lambda p: {"源微博id": p.id if p.number else ""},
    ],
)
def test_private_videos_and_weibos_reposts_are_left_out(saved, cells):
    assert column(saved(lines(each(lambda p: plain(p) | cells(p)))), "id") == [POSTS[0].id]


def test_a_list_is_checked_though_most_rows_list_only_a_quoted_posts_hashtags(saved):
    rows = each(lambda p: plain(p) | {"text": p.words, "hashtags": "Quoted"})
    path = saved(table([*rows, plain(POSTS[0]) | {"hashtags": "Tea"}]))
    assert column(path, "spellings") == [["Tea"]]


@pytest.mark.parametrize(
    ("header", "first", "is_a_list"),
    [
        ("order_id,price", 40_000_000_000, False),
        ("id,city", 447_700_900_000, False),
        ("id,city", 2_025_550_100, False),
        ("user_id,count", int(POSTS[0].id), False),
        ("tweet_id,label", 1_467_810_369, True),
        ("id,label", int(POSTS[0].id), True),
    ],
)
def test_only_ids_of_posts_are_a_list_to_look_up(saved, header, first, is_a_list):
    path = saved("\n".join([header, *(f"{first + n},3" for n in range(5))]))
    assert is_id_list(path, ReadOptions()) == is_a_list


def test_accounts_count_likes_too_but_have_one_row_each(saved):
    rows = each(
        lambda p: (
            {"id": p.id, "username": p.author, "created_at": p.iso, "description": p.text}
            | {"public_metrics.followers_count": 3, "public_metrics.like_count": 4}
        )
    )
    with pytest.raises(SourceError, match="holds no posts"):
        read(saved(table(rows[1:])))
    assert len(kept(saved(table([row | {"username": "ann"} for row in rows])), "id")) == len(rows)


def test_a_column_of_full_names_is_the_author_for_want_of_handles(saved):
    rows = each(lambda p: {"id": p.id, "name": "Ann Baker", "text": p.text, "date": p.iso})
    assert set(column(path := saved(table(rows)), "author")) == {"Ann Baker"}
    assert notes(path)[0] == 'took "name" for the author'


def test_a_file_that_grew_is_told_only_what_would_now_differ(saved):
    rows = each(lambda p: {"when": p.iso, "words": p.text})
    _, earlier = notes(saved(table(rows)))
    grown = saved(table(rows + [row | {"words": "Out early#Fog#Canal"} for row in rows]))
    said, _ = notes(grown, earlier)
    assert "suggest hashtags by the rule of Instagram and TikTok instead of hashtags by X's" in said
    assert "words" not in said
    assert pl.concat(FileReader(grown, ReadOptions(), earlier).rows())["text"].count() == len(rows)
