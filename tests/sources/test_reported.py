"""Small files in the layouts of collectors and platforms, each beside its right answer."""

import json
from pathlib import Path

import polars as pl
import pytest
from support.invented_files import read

FOLDER = Path(__file__).with_name("reported")
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))
WITH_NO_AUTHOR = ("instagram_", "labels_", "pandas_", "weibo_")


@pytest.mark.parametrize("name", EXPECTED)
def test_each_gives_its_posts_and_authors_with_no_settings(name):
    posts = read(FOLDER / name).filter(pl.col("dropped").is_null())
    posts = posts.with_columns(
        pl.col("created_at").dt.strftime("%FT%TZ"),
        id=pl.when(~pl.col("id").str.starts_with("d-")).then("id"),
    )
    assert posts.select(list(EXPECTED[name][0])).to_dicts() == EXPECTED[name]
    authors = posts.select(pl.coalesce("author", "author_id")).to_series()
    if name.startswith(WITH_NO_AUTHOR):
        assert authors.is_null().all()
    elif "bluesky" in name:
        assert set(posts["author_id"]) == {"did:plc:aaaabbbbccccddddeeeeffff"}
    else:
        assert authors.to_list() == ["fernwick_q", "olbry_m", "fernwick_q", "quillon_b", "marnby_t"]
