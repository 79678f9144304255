"""Posts inside wrappers and containers, and the platforms' own objects."""

import json
import lzma

import polars as pl
import pytest
from support.invented_exports import POSTS, as_meta_writes, each, plain
from support.invented_files import PACKINGS, kept, lines, read, table, workbook, zipped

from tagdrift.sources.files import MANY_FILES, find_files, signature
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.reader import read_rows
from tagdrift.sources.streams import MAX_RECORD

ROWS = each(plain)
PRIVATE = [{"date": POSTS[0].iso, "content": "A secret for you #Private"}] * 2
EXPECTED = each(lambda post: (post.id, post.at, post.author, [post.hashtag]))

WRAPPED = {
    "deep": {"a": {"b": {"c": {"d": {"stuff": ROWS}}}}},
    "with a title": {"exported": POSTS[0].iso, "title": "All of my posts", "stuff": ROWS},
    "with a status": {"code": 0, "message": "success", "data": {"list": ROWS}},
    "in parts": {"march": ROWS[:2], "april": ROWS[2:], "users": [{"name": "ann"}]},
    "beside private lists": {"Chat History": PRIVATE, "Comments": PRIVATE, "Video": {"List": ROWS}},
    "by id": {row["id"]: {k: v for k, v in row.items() if k != "id"} for row in ROWS},
    "by column": {name: {str(n): row[name] for n, row in enumerate(ROWS)} for name in ROWS[0]},
    "Elasticsearch": {"hits": {"hits": [{"_id": "a", "_source": row} for row in ROWS]}},
    "each with replies": [row | {"thread": PRIVATE} for row in ROWS],
    "MongoDB": each(
        lambda p: (
            {"_id": {"$oid": f"{p.unix:024x}"}}
            | plain(p)
            | {
                "id": {"$numberLong": p.id},
                "created_at": {"$date": {"$numberLong": f"{p.unix}000"}},
            }
        )
    ),
    "Instaloader": each(
        lambda p: {
            "node": {
                "id": p.id,
                "edge_media_to_caption": {"edges": [{"node": {"text": f"Look#{p.hashtag}"}}]},
                "taken_at_timestamp": p.unix,
                "owner": {"username": p.author},
            },
            "instaloader": {"node_type": "Post"},
        }
    ),
    "TikTok's app": {
        "aweme_list": each(
            lambda p: (
                {"aweme_id": p.id, "desc": p.text, "create_time": p.unix}
                | {"author": {"unique_id": p.author}}
            )
        )
    },
    "Weibo's mobile site": {
        "cards": each(
            lambda p: {
                "mblog": {"mid": p.id, "created_at": p.iso, "user": {"screen_name": p.author}}
                | {"text": f'<a href="/a"><span>#{p.hashtag}#</span></a>{p.words}'}
            }
        )
    },
}


def posts(path):
    return kept(path, "id", "created_at", "author", "spellings")


@pytest.mark.parametrize("name", WRAPPED)
def test_posts_are_found_inside_a_wrapper(saved, name):
    assert posts(saved(json.dumps(WRAPPED[name]))) == EXPECTED


def test_a_wrapper_larger_than_a_record_is_streamed_from_its_list_of_posts(saved):
    rows = [ROWS[0] | {"padding": "x" * (MAX_RECORD // 20)}] * 41
    page = {"people": [{"name": "ann"}], "export": {"stuff": [ROWS[1], *rows]}}
    assert posts(saved(json.dumps(page))) == EXPECTED[1:2] + EXPECTED[:1] * 41


def test_tap_tells_of_deleted_posts_and_accounts(saved):
    record = {"did": "did:plc:a", "collection": "app.bsky.feed.post", "rkey": "1"}
    events = [
        {"id": 1, "type": "record", "record": record | {"action": "delete"}},
        {"id": 2, "type": "identity", "identity": {"did": "did:plc:b", "status": "takendown"}},
    ]
    notices = []
    list(read_rows(saved(lines(events)), ReadOptions(), notices.append))
    assert pl.concat(notices).select("id", "author_id", "status").rows() == [
        ("at://did:plc:a/app.bsky.feed.post/1", "did:plc:a", "deleted"),
        (None, "did:plc:b", "takendown"),
    ]


@pytest.mark.parametrize(
    ("name", "item"),
    [
        (
            "your_instagram_activity/media/posts_1.json",
            lambda p: (
                {"title": as_meta_writes(p.text), "creation_timestamp": p.unix}
                | {"media": [{"uri": "a.jpg", "creation_timestamp": 1, "title": ""}] * 2}
            ),
        ),
        (
            "your_facebook_activity/posts/your_posts__check_ins_1.json",
            lambda p: {"timestamp": p.unix, "data": [{"post": as_meta_writes(p.text)}]},
        ),
    ],
)
def test_a_download_from_meta_gives_its_posts_and_nothing_private(saved, tmp_path, name, item):
    chat = json.dumps({"participants": [], "messages": PRIVATE})
    files = {name: json.dumps(each(item)), "connections/contacts.json": json.dumps(PRIVATE)}
    files[f"{name.partition('/')[0]}/messages/inbox/bob/message_1.json"] = chat
    path, *_ = (saved(text, f"download/{file}") for file, text in files.items())
    assert find_files(str(tmp_path / "download")) == [path]
    for source in (path, saved(zipped(files))):
        assert kept(source, "created_at", "text") == each(lambda post: (post.at, post.text))
    assert read(saved(chat))["dropped"].to_list() == ["not_public"]


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_packed_file_reads_as_the_plain_one(saved, packing):
    assert posts(saved(PACKINGS[packing](table(ROWS)))) == EXPECTED


def test_a_workbook_gives_the_sheets_that_have_posts_and_the_numbers_of_their_rows(saved):
    rows = each(lambda p: [p.id, p.at.replace(tzinfo=None), p.author, f"One\r\nTwo #{p.hashtag}"])
    header = ["Tweet ID", "Date", "User", "Text"]
    sheets = {"About": [["Made by", "us"]], "A": [["March"], [], header, *rows[:2]]}
    path = saved(workbook(**sheets, Empty=[], B=[header, *rows[2:]]))
    assert posts(path) == EXPECTED
    assert kept(path, "line", "text")[:2] == [(4, "One\nTwo #Tea"), (5, "One\nTwo #Vélo")]


def test_many_small_files_are_read_as_one_and_a_broken_one_costs_only_itself(saved, caplog):
    for number in range(MANY_FILES):
        row = ROWS[0] | {"id": str(number)}
        saved(
            *(
                [json.dumps(row), f"a/{number:03}.json"]
                if number % 2
                else [table([row]), f"a/{number:03}.csv"]
            )
        )
    saved(b"\x1f\x8b?????????", "a/bad.json.gz")
    large = saved(lines(ROWS * 100), "a/large.jsonl")
    folder = large.parent
    assert find_files(str(folder)) == find_files(f"{folder}/*") == [folder, large]
    assert len(find_files(f"{folder}/*[0-8].*")) == 180
    before = signature(folder)
    saved(lzma.compress(json.dumps(ROWS[1]).encode()), "a/new.json.xz")
    assert signature(folder) != before
    expected = [
        *((str(n), None) for n in range(MANY_FILES)),
        (None, "malformed"),
        (POSTS[1].id, None),
    ]
    assert read(folder).select("id", "dropped").rows() == expected
    assert caplog.text.count("bad.json.gz is damaged") == 1
