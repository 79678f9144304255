import bz2
import gzip
import io
import lzma
import random
from contextlib import suppress

import polars as pl
import pyarrow.parquet as pq
import pytest
from backports import zstd
from hypothesis import given, settings
from hypothesis import strategies as st
from support.invented_files import (
    ISO,
    LAYOUTS,
    PACKINGS,
    SAVES,
    V1,
    lines,
    read,
    table,
    tarred,
    workbook,
    zipped,
)

from tagdrift.errors import SourceError
from tagdrift.posts.reasons import Reason
from tagdrift.sources.streams import MAX_RECORD

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
SCRAPS = st.sampled_from([b'"', b",", b"\n", b"{", b"]", b"\\", b"\xff", b"\0", b"9e999", b"null"])
POST = {"id": 1, "date": ISO, "text": "Tea, at five #a"}


def parquet(post=POST, times=1):
    frame = pl.DataFrame([post]).with_columns(pl.col("date").cast(pl.Categorical))
    pl.concat([frame] * times).write_parquet(data := io.BytesIO())
    return data.getvalue()


FILES = [text.encode() for text, _ in LAYOUTS.values()] + [parquet()]
FILES += [SAVES[save](LAYOUTS["rtweet"][0]) for save in ("zstd", "zip", "powershell")]
FILES += [pack(LAYOUTS["rtweet"][0]) for pack in PACKINGS.values()]
FILES += [workbook(posts=[list(POST), list(POST.values())])]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "posts"


@SEEDED
@given(st.sampled_from(FILES), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), SCRAPS)))
def test_a_damaged_file_gives_whole_rows_or_a_message(path, content, damage):
    for share, length, scrap in damage:
        at = int(share * len(content))
        content = content[:at] + scrap + content[at + length :]
    path.write_bytes(content)
    with suppress(SourceError):
        rows = read(path)
        assert rows["line"].is_sorted()
        assert set(rows["dropped"]) <= {None, *Reason}
        for post in rows.filter(pl.col("dropped").is_null()).iter_rows(named=True):
            assert all(post[name] for name in ("id", "created_at", "hashtags", "spellings"))


@SEEDED
@given(st.booleans(), st.integers(1, 5), st.integers(1, 60), st.integers(0, 60), SCRAPS)
def test_damage_to_one_line_spares_the_others(path, is_json, victim, start, length, scrap):
    posts = [{**POST, "id": n, "text": f"Thé, at {n} #a"} for n in range(7)]
    rows = (lines(posts) if is_json else table(posts)).encode().split(b"\n")
    rows[victim] = rows[victim][:start] + scrap + rows[victim][start + length :]
    path.write_bytes(b"\n".join(rows))
    found = read(path, date_order="day-first").select("id", "text").rows()
    del posts[victim if is_json else victim - 1]
    assert {(str(p["id"]), p["text"]) for p in posts} <= set(found)


@pytest.mark.parametrize("pack", [gzip.compress, zstd.compress, lzma.compress])
def test_a_packed_dump_that_was_cut_gives_the_posts_before_the_cut(saved, pack):
    noise = random.Random(0)
    packed = pack(lines({**V1[0], "x": noise.randbytes(500).hex()} for _ in range(999)).encode())
    *whole, last = read(saved(packed[: len(packed) // 2]))["dropped"]
    assert len(whole) > 400
    assert (set(whole), last) == ({None}, "malformed")


PAST_A_LIMIT = {
    "line": (lambda: lines([POST, {**POST, "text": "x" * MAX_RECORD}]), "line 2, .*over 16 MB"),
    "row": (lambda: table([POST]) + "x" * (MAX_RECORD + 1), "line 3, .*over 16 MB"),
    "item": (lambda: '[{"a": "' + "x" * 2 * MAX_RECORD, "over 16 MB"),
    "objects": (lambda: lines([POST]) + '{"a":' * 99_999 + "1" + "}" * 99_999, "nested"),
    "arrays": (lambda: "[" * 99_999, "nested"),
    "gzip": (lambda: gzip.compress(b"\n" * 2 * MAX_RECORD), "800 times"),
    "zip": (lambda: zipped({"a.csv": " " * 2 * MAX_RECORD}), "800 times"),
    "bzip2": (lambda: bz2.compress(b"\n" * MAX_RECORD), "800 times"),
    "xz": (lambda: lzma.compress(b"\n" * MAX_RECORD, preset=1), "800 times"),
    "packed tar": (lambda: tarred({"a.csv": " " * MAX_RECORD}, "bz2"), "800 times"),
    "tar": (lambda: tarred({"a.csv.gz": gzip.compress(b"\n" * MAX_RECORD)}), "800 times"),
    "tar's members": (lambda: tarred({f"{n}.csv": "" for n in range(1_001)}), "1,001 data files"),
    "tar's nesting": (lambda: tarred({"a.json": "[" * 99_999}), "nested"),
    "sheet": (lambda: zipped({"xl/workbook.xml": " " * 2 * MAX_RECORD}), "800 times"),
    "parquet": (lambda: parquet({**POST, "text": "x" * 100_000}, 200), "over 16 MB"),
    "members": (lambda: zipped({f"{n}.csv": "" for n in range(1_001)}), "1,001 data files"),
    "quotes": (lambda: table([POST]) + 'a","b\n' * 9_999, "quote that is never closed"),
    "workbook": (lambda: zipped({"[Content_Types].xml": ""}), "workbook"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused(saved, case):
    content, message = PAST_A_LIMIT[case]
    with pytest.raises(SourceError, match=message):
        read(saved(content()))


def test_parquet_that_swells_is_refused_before_it_is_unpacked(tmp_path):
    posts = pl.DataFrame({"id": ["1"], "created_at": [ISO], "text": ["a " * 3_000_000 + "#a"]})
    posts.write_parquet(path := tmp_path / "posts", statistics=False)
    with pytest.raises(SourceError, match="a column that unpacks to over 800 times"):
        read(path)


def test_a_constant_column_is_no_reason_to_refuse_parquet(tmp_path):
    posts = pl.DataFrame([POST | {"query": "tea " * 2_000}] * 1_000).to_arrow()
    pq.write_table(posts, path := tmp_path / "posts", compression="zstd", use_dictionary=False)
    assert len(read(path)) == 1_000
