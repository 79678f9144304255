"""Files that collectors really wrote, each counted again with the standard library alone."""

import csv
import json
import re

import polars as pl
import pytest
from support.invented_files import SAVES, read, table
from support.shared_data import shared_file

from tagdrift.sources.options import ReadOptions
from tagdrift.sources.reader import read_ids


def by_line(text):
    return [json.loads(line) if line.endswith("}") else {} for line in text.split("\n") if line]


def by_row(separator):
    return lambda text: list(csv.DictReader(text.splitlines(True), delimiter=separator))


def v1(post):
    tags = post.get("extended_tweet", post)["entities"]["hashtags"]
    return (
        tags and not post.get("full_text", post.get("text")).startswith("RT @") and post["id_str"]
    )


def v2(post):
    kinds = [other["type"] for other in post.get("referenced_tweets", [])]
    return "hashtags" in post.get("entities", {}) and "retweeted" not in kinds and post["id"]


def has_tags(record):
    in_text = re.search(r"#[^\W\d]", re.sub(r"http\S+", "", record["text"]))  # some lack facets
    return in_text or "facet#tag" in str(record.get("facets")) or record.get("tags")


def view(item):
    post = item.get("post", item)
    is_shown = "!no-unauthenticated" not in str(post["author"]) and "reason" not in item
    return is_shown and has_tags(post["record"]) and post["uri"]


def event(item):
    commit = item["commit"]
    return has_tags(commit["record"]) and f"at://{item['did']}/app.bsky.feed.post/{commit['rkey']}"


def activity(item):
    return item["type"] == "Create" and "'Hashtag'" in str(item) and item["object"]["id"]


def timeline(row):
    has_tag = any(after[:1].isalnum() for after in row["text"].split("#")[1:])
    return has_tag and not row["text"].startswith("RT @") and row["id"]


def twarc_row(row):
    return row["entities.hashtags"] and not row["referenced_tweets.retweeted.id"] and row["id"]


# How to list a file's records, and the id of a record that should be kept.
FILES = {
    "archive_tweets.js": (lambda t: json.loads(t.partition("=")[2]), lambda i: v1(i["tweet"])),
    "bluesky_jetstream.json": (json.loads, event),
    "bluesky_postviews.json": (json.loads, view),
    "mastodon_outbox.json": (lambda t: json.loads(t)["orderedItems"], activity),
    "mastodon_statuses_tag.json": (json.loads, lambda s: s["tags"] and s["uri"]),
    "rtweet_2021.csv": (by_row(","), lambda r: r["is_retweet"] == "FALSE" and r["status_id"][1:]),
    "snscrape.jsonl": (by_line, lambda post: post["hashtags"] and str(post["id"])),
    "timeline_pipe.csv": (by_row("|"), timeline),
    "twarc2_flat.jsonl": (by_line, v2),
    "twarc2_pages.jsonl": (lambda t: [p for page in by_line(t) for p in page["data"]], v2),
    "twarc2_stream_with_broken_line.jsonl": (by_line, lambda page: v2(page.get("data", {}))),
    "twarc_csv.csv": (by_row(","), twarc_row),
    "twint_tab.csv": (by_row("\t"), lambda row: row["hashtags"] != "[]" and row["id"]),
    "v1_array.json": (json.loads, v1),
    "v1_compat_140.jsonl": (by_line, v1),
    "v1_stream_payload.json": (lambda t: [json.loads(t)], v1),
}


def text_of(name):
    return shared_file(f"data/formats/{name}").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", FILES)
def test_every_record_is_a_row_and_the_right_ones_are_kept(saved, name):
    records_in, kept_id = FILES[name]
    records, rows = records_in(text_of(name)), read(shared_file(f"data/formats/{name}"))
    assert len(rows) == len(records)
    kept = rows.filter(pl.col("dropped").is_null())["id"].to_list()
    assert kept == list(filter(None, map(kept_id, records)))
    for save in ("notepad", "powershell"):
        assert read(saved(SAVES[save](text_of(name)))).equals(rows)


def as_a_spreadsheet_shows(name, cell):
    if name in ("created_at", "date") and cell[:4].isdigit() and not cell.endswith(("Z", "IST")):
        return f"{cell[8:10]}.{cell[5:7]}.{cell[:4]}{cell[10:]}"
    return {"false": "FALSCH", "true": "WAHR"}.get(cell.lower(), cell)


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith(".csv")])
def test_a_table_reads_the_same_after_a_german_spreadsheet_saved_it(saved, name):
    rows = FILES[name][0](text_of(name))
    rows = [{key: as_a_spreadsheet_shows(key, cell) for key, cell in row.items()} for row in rows]
    again = read(saved(SAVES["notepad"](table(rows, ";"))))
    assert again.equals(read(shared_file(f"data/formats/{name}")))


def test_twint_survives_the_rounding_of_its_ids(saved):
    rows = by_row("\t")(text_of("twint_tab.csv"))
    again = read(saved(table([row | {"id": f"{float(row['id']):.5E}"} for row in rows])))
    assert again.equals(read(shared_file("data/formats/twint_tab.csv")))


def test_an_id_list_keeps_every_digit():
    rows = pl.concat(read_ids(shared_file("data/formats/tweet_ids.txt"), ReadOptions()))
    assert rows["id"].to_list() == text_of("tweet_ids.txt").split()
    assert set(rows["created_at"].dt.year()) == {2020}
