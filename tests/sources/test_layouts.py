import json

import polars as pl
import pytest
from support import invented_files as invented
from support.invented_files import (
    IDS,
    LAYOUTS,
    NOTE,
    SAVES,
    STATUS,
    TAGS,
    TEXT,
    V1,
    V2,
    VIEW,
    WHEN,
    lines,
    read,
    zipped,
)

from tagdrift.errors import SourceError
from tagdrift.sources.files import find_files, signature
from tagdrift.sources.reader import rows_from_objects


def assert_the_three_posts(rows, identity):
    post_id, author, author_id = identity
    assert rows["dropped"].to_list() == [None, "repost", "no_hashtag"]
    assert rows.row(0)[:7] == (post_id, WHEN, author, author_id, TEXT, ["café", "spring"], TAGS)
    assert rows["id"][2] is not None
    assert rows["created_at"][2] is not None


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_long_posts_keep_their_trailing_hashtags_and_reposts_are_dropped(saved, layout, save):
    text, identity = LAYOUTS[layout]
    assert_the_three_posts(read(saved(SAVES[save](text))), identity)


def test_nested_parquet_is_read_by_the_same_names(tmp_path):
    frame = pl.DataFrame(V2).with_columns(author=pl.lit(invented.V2_USER))
    frame.drop("edit_history_tweet_ids").write_parquet(path := tmp_path / "posts")
    assert_the_three_posts(read(path), invented.ON_X)


def test_an_archive_gives_its_posts_once_and_nothing_private(saved, tmp_path):
    paths = {name: saved(text, f"archive/{name}") for name, text in invented.ARCHIVE.items()}
    assert find_files(str(tmp_path / "archive")) == [paths["data/tweets.js"]]
    assert find_files(str(tmp_path / "archive/data/*.js")) == [paths["data/tweets.js"]]
    assert_the_three_posts(read(paths["data/tweets.js"]), invented.ON_X)
    assert_the_three_posts(read(saved(zipped(invented.ARCHIVE))), invented.ON_X)
    for private in ("data/direct-messages.js", "data/deleted-tweets.js"):
        with pytest.raises(SourceError, match="holds no public posts"):
            read(paths[private])

    before = signature(paths["data/tweets.js"])
    paths["data/note-tweet.js"].unlink()
    assert signature(paths["data/tweets.js"]) != before


@pytest.mark.parametrize(
    "post",
    [
        {**V1[0], "user": {"protected": True}},
        {**V1[0], "withheld_in_countries": ["DE"]},
        {**V2[0], "withheld": {"country_codes": ["DE"]}},
        {**VIEW, "author": {"did": "did:plc:a", "labels": [{"val": "!no-unauthenticated"}]}},
        {**STATUS, "visibility": "unlisted"},
        {**STATUS, "visibility": "direct"},
        {**STATUS, "local_only": True},
        {**invented.WEB[0], "core": {"user_results": {"result": {"legacy": {"protected": True}}}}},
        {**STATUS, "account": {"noindex": True}},
        {**STATUS, "visibility": "private", "account": {"indexable": False}},
        {**NOTE, "to": ["https://social.example/users/ann/followers"], "cc": [invented.PUBLIC]},
        {**invented.SNSCRAPE[0], "user": {"protected": True}},
    ],
)
def test_posts_that_are_not_public_leave_no_text_or_author(saved, post):
    rows = read(saved(lines([post])))
    assert rows.select("dropped", "text", "author").rows() == [("not_public", None, None)]


def test_a_mastodon_account_that_never_opted_in_to_search_has_its_own_reason(saved):
    accounts = [{"indexable": False, "noindex": False}, {"indexable": True}, {}]
    rows = read(saved(lines([{**STATUS, "account": account} for account in accounts])))
    assert rows["dropped"].to_list() == ["not_indexable", None, None]
    assert rows["text"].is_null().to_list() == [True, False, False]


def test_a_line_that_is_broken_or_no_post_costs_only_itself(saved):
    post = json.dumps(V1[0]).encode()
    dump = [
        post[40:],
        post,
        b'{"delete": {"status": {"id_str": "5"}}}',
        b"",
        post[:50],
        post.replace(b"river", b"\xff\xfe"),
        b'{"_type": "snscrape.modules.twitter.Tombstone", "id": 5, "text": "Gone"}',
        b'{"errors": [{"value": "5"}]}',
        post.replace(b"river", rb"\ud83d").replace(b"{}", b"NaN"),
        post[:-9],
    ]
    assert read(saved(b"\n".join(dump))).select("line", "dropped").rows() == [
        (1, "malformed"),
        (2, None),
        (3, "not_a_post"),
        (5, "malformed"),
        (6, "malformed"),
        (7, "not_a_post"),
        (8, "not_a_post"),
        (9, None),
        (10, "malformed"),
    ]


def test_a_broken_or_cut_item_of_an_array_costs_only_itself(saved):
    text = json.dumps(V1 + V1, indent=2).replace('"Tea #Caf"', "oops", 1)[:-30]
    expected = [None, "malformed", "no_hashtag", None, "repost", "malformed"]
    assert read(saved(text))["dropped"].to_list() == expected
    with pytest.raises(SourceError, match="not valid JSON from record 2 on"):
        read(saved(json.dumps(V1).replace('"Tea #Caf"', "oops")))


def test_an_outbox_larger_than_a_record_is_streamed(saved):
    item = {"type": "Create", "actor": "a", "object": {**NOTE, "summary": "x" * 10_000}}
    rows = read(saved(json.dumps({"orderedItems": [item] * 2_000, "totalItems": 2_000})))
    assert rows.select("line", "dropped").rows() == [(n, None) for n in range(1, 2_001)]


def test_long_pages_keep_their_line(saved):
    page = {**invented.V2_PAGE, "padding": "x" * 600_000}
    assert read(saved(lines([page, page])))["line"].to_list() == [1, 1, 1, 2, 2, 2]


def test_bluesky_text_is_not_html_and_its_clock_is_not_trusted():
    record = {"text": "a &amp; b #covid-19", "createdAt": "2030-01-01T00:00:00Z", "tags": ["☕"]}
    record["facets"] = [{"features": [{"$type": "app.bsky.richtext.facet#tag", "tag": "covid-19"}]}]
    (rows,) = rows_from_objects([{**VIEW, "record": record, "indexedAt": invented.ISO}])
    assert rows.select("text", "created_at", "hashtags").row(0) == (
        "a &amp; b #covid-19",
        WHEN,
        ["covid-19", "☕"],
    )


def test_replies_of_a_platform_are_read_decoded_or_raw():
    bare = {"id": IDS[0], "text": "Tea #Spring", "edit_history_tweet_ids": IDS[:1]}
    (rows,) = rows_from_objects([json.dumps(invented.V2_PAGE).encode(), STATUS, "{", bare])
    assert_the_three_posts(rows.head(3), invented.ON_X)
    assert rows.select("line", "created_at", "dropped").rows()[3:] == [
        (2, WHEN, None),
        (3, None, "malformed"),
        (4, WHEN, None),
    ]


def test_a_page_with_only_ids_and_texts_takes_its_times_from_the_ids(saved):
    page = {"data": [{"id": IDS[0], "text": "Tea #Spring"}], "meta": {"newest_id": IDS[0]}}
    assert read(saved(lines([page]))).select("created_at", "dropped").rows() == [(WHEN, None)]


def test_zstd_from_the_parallel_packer_is_read(saved):
    packed = b"\x50\x2a\x4d\x18\x04\0\0\0size" + SAVES["zstd"](lines(V1))
    assert_the_three_posts(read(saved(packed)), invented.ON_X)
