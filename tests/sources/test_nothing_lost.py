"""Each post of a file is read, counted or refused aloud."""

import bz2
import gzip
import io
import json
import tarfile
import zipfile

import openpyxl
import pytest
from support.invented_exports import each, plain
from support.invented_files import read, table, zipped

from tagdrift.errors import SourceError

ROWS = each(plain)
HALVES = table(ROWS[:2]).encode(), table(ROWS[2:]).encode()


def tarred(*members):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        for name, content in members:
            (info := tarfile.TarInfo(name)).size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in [rows[0].keys(), *(row.values() for row in rows)]:
            sheet.append(list(row))
    book.save(data := io.BytesIO())
    return data.getvalue()


def test_only_a_whole_word_skips_a_key_and_what_it_skips_is_counted(saved, caplog):
    keys = ["filmdirector", "chatty_cathy", "dailyquotes", "latestComments", "chatlog"]
    rows = read(saved(json.dumps(dict.fromkeys(keys, ROWS[:2]))))
    assert rows["dropped"].to_list() == [None] * 6 + ["not_a_post"] * 4
    assert [message.split('"')[1] for message in caplog.messages] == ["comments", "chatlog"]


def test_a_sheet_in_doubt_stops_its_workbook_until_its_column_is_named(saved):
    path = saved(workbook(ROWS, each(lambda p: {"date": p.iso, "a": p.text, "b": f"So {p.text}"})))
    with pytest.raises(SourceError, match="sheet 2"):
        read(path)
    assert len(read(path, columns={"text": "a"})) == 2 * len(ROWS)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_members_of_one_name_are_all_read(saved):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for half in HALVES:
            archive.writestr("a.csv", half)
    for content in (data.getvalue(), tarred(("a.csv", HALVES[0]), ("./a.csv", HALVES[1]))):
        assert sorted(read(saved(content))["text"]) == sorted(row["text"] for row in ROWS)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("size", [1024, 1100])
def test_a_tar_that_ends_between_members_is_damaged(saved, pack, size):
    with pytest.raises(SourceError, match="is damaged"):
        read(saved(pack(tarred(("a.csv", HALVES[0]), ("b.csv", HALVES[1]))[:size])))


def test_a_bzip2_file_cut_in_its_first_block_is_damaged(saved):
    with pytest.raises(SourceError, match="is damaged"):
        read(saved(bz2.compress(HALVES[0])[:-40]))


def test_a_container_in_another_is_to_be_unpacked(saved):
    for inner in (workbook(ROWS), gzip.compress(tarred(("a.csv", HALVES[0])))):
        with pytest.raises(SourceError, match="Unpack it"):
            read(saved(zipped({"inner": inner})))
        assert len(read(saved(inner)))


def test_columns_of_one_name_each_hold_a_label(saved):
    cells = ["c#,.net", "python,", ",New York", ","]
    lines = [f"{n},2024-03-14,The build fails again,{labels}" for n, labels in enumerate(cells)]
    rows = read(saved("\n".join(["id,date,text,Labels,Labels", *lines, ""])))
    assert rows["spellings"].to_list() == [["c#", ".net"], ["python"], ["New York"], None]
