"""Each remedy that a reader's message offers, followed to the letter."""

import bz2
import gzip
import io
import json
import re
import shutil
import tarfile
import tomllib
import zipfile

import polars as pl
import pytest
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from support.invented_exports import POSTS, each, plain
from support.invented_files import ARCHIVE, lines, table, tarred, workbook, zipped

from tagdrift.errors import SourceError
from tagdrift.pipeline.intake.preview import kept_posts
from tagdrift.sources.streams import MAX_RECORD, SMALL
from tagdrift.storage.workspace import Workspace

ROWS = each(plain)
CLEAN = table(ROWS)
IDS = each(lambda post: post.id)


def changed(**cells):
    return table(each(lambda p: plain(p) | {name: cell(p) for name, cell in cells.items()}))


def renamed(text, /, **names):
    header, _, rows = text.partition("\n")
    return ",".join(names.get(name, name) for name in header.split(",")) + "\n" + rows


def as_sheet(rows):
    return workbook(a=[list(rows[0]), *(list(row.values()) for row in rows)])


def as_parquet(rows):
    pl.DataFrame(rows).write_parquet(data := io.BytesIO(), statistics=False)
    return data.getvalue()


def locked(archive):
    """With the flag that says that its first member is encrypted."""
    flags = archive.index(b"PK\x01\x02") + 8
    return archive[:flags] + b"\x01" + archive[flags + 1 :]


def sparse(text):
    """As GNU tar stores a file that has holes."""
    info, content = tarfile.TarInfo("posts.csv"), text.encode()
    info.size = len(content)
    info.pax_headers = {"GNU.sparse.map": f"0,{info.size}", "GNU.sparse.size": str(info.size)}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        archive.addfile(info, io.BytesIO(content))
    return data.getvalue()


def sharing_a_text(text, times):
    """A workbook with a text that is stored once, in so many cells."""
    with zipfile.ZipFile(io.BytesIO(workbook(a=[[0] * times]))) as book:
        parts = {name: book.read(name).replace(b't="n"', b't="s"') for name in book.namelist()}
    texts = f'<sst xmlns="{SHEET_MAIN_NS}"><si><t>{text}</t></si></sst>'
    part = f'<Override PartName="/texts.xml" ContentType="{SHARED_STRINGS}"/></Types>'
    types = parts["[Content_Types].xml"].decode().replace("</Types>", part)
    return zipped(parts | {"texts.xml": texts, "[Content_Types].xml": types})


def named(**columns):
    return "[read.columns]\n" + "".join(f'{field} = "{name}"\n' for field, name in columns.items())


def pasted(**blanks):
    """The message's own lines of settings, with any blank filled in."""

    def settings(message):
        block = re.search(r"\[read\.columns\]\n(.+\n?)+", message)[0]
        return re.sub(
            r'(\w+) = "\.\.\."', lambda blank: f'{blank[1]} = "{blanks[blank[1]]}"', block
        )

    return settings


def quoted(message):
    """The setting that the message gives last between backticks."""
    return re.findall(r"`(read\.[\w.]+ = [^`]+)`", message)[-1]


TERSE = changed(text=lambda p: p.hashtag, hashtags=lambda p: p.hashtag)
PADDED = changed(padding=lambda p: "x" * (SMALL // 4))
UNTAGGED = changed(text=lambda p: p.words, team=lambda p: p.hashtag)

# A file, words of its remedy, and the settings that follow it.
BY_SETTINGS = {
    "two texts": (renamed(changed(b=lambda p: f"So {p.text}"), text="a"), "right one", pasted()),
    "two times": (
        renamed(changed(b=lambda p: "2020-01-20T10:00:00Z"), created_at="a"),
        "right one",
        pasted(),
    ),
    "two authors": (
        renamed(changed(b=lambda p: f"{p.author}_"), text="c", author="a"),
        "right one",
        pasted(),
    ),
    "two lists": (
        table(each(lambda p: {"date": p.iso, "text": p.words, "topic": p.hashtag, "genre": "A"})),
        "right one",
        pasted(),
    ),
    "no header": (changed(b=lambda p: f"So {p.text}").partition("\n")[2], "right one", pasted()),
    "no text": (renamed(TERSE, text="a"), "name it", pasted(text="a")),
    "no hashtag": (UNTAGGED, "as `hashtags`", lambda _: named(hashtags="team")),
    "bad dates": (
        changed(created_at=lambda p: "soon", updated=lambda p: p.iso),
        "as `time`",
        lambda _: named(time="updated"),
    ),
    "rounded ids": (changed(id=lambda p: "1.77E+18"), "do without", quoted),
    "round ids": (changed(id=lambda p: p.id[:15] + "0000"), "If they are right", quoted),
    "date order": (
        changed(created_at=lambda p: "01/02/2021"),
        "date_order",
        lambda _: 'read.date_order = "day-first"',
    ),
    "encoding": (CLEAN.encode("cp1252"), '"cp1252"', lambda _: 'read.encoding = "cp1252"'),
}

# A file, words of its remedy, and the file after it.
BY_SAVING = {
    "rounded ids": (changed(id=lambda p: "1.77E+18"), "Export it again", CLEAN),
    "dates": (
        changed(created_at=lambda p: "soon"),
        "2021-02-22T09:30:00Z",
        changed(created_at=lambda p: "2021-02-22T09:30:00Z"),
    ),
    "date order": (
        changed(created_at=lambda p: "01/02/2021"),
        "2021-02-01",
        changed(created_at=lambda p: "2021-02-01"),
    ),
    "future": (changed(created_at=lambda p: "2999-01-01"), "Check the dates", CLEAN),
    "prose": (
        "\n".join(each(lambda p: p.text)),
        "created_at,text",
        table(each(lambda p: {"created_at": p.iso, "text": p.text})),
    ),
    "encoding": (CLEAN.encode("cp1252"), "CSV UTF-8", CLEAN.encode("utf-8-sig")),
    "another workbook": (zipped({"mimetype": ""}), "as .xlsx", as_sheet(ROWS)),
    "another workbook, as CSV": (zipped({"mimetype": ""}), "CSV UTF-8", CLEAN.encode("utf-8-sig")),
    "a damaged workbook": (zipped({"xl/workbook.xml": "<"}), "Save it again", as_sheet(ROWS)),
    "a sheet that swells": (workbook(a=[["x" * 30_000] * 300]), "as CSV UTF-8", PADDED),
    "a text in many cells": (sharing_a_text("x" * 30_000, 300), "as CSV UTF-8", PADDED),
    "damaged Parquet": (as_parquet(ROWS)[:-20] + b"PAR1", "export it again", as_parquet(ROWS)),
    "Parquet that swells": (
        as_parquet([ROWS[0] | {"page": "a " * SMALL}]),
        "Leave out 'page'",
        as_parquet(ROWS),
    ),
    "Parquet with long rows": (
        as_parquet([*ROWS, *[ROWS[0] | {"text": "x" * 100_000}] * 200]),
        "Leave those rows out",
        as_parquet(ROWS),
    ),
    "unclosed quotes": (CLEAN + 'a","b\n' * 9_999, "Export it again as CSV", CLEAN),
    "cut bzip2": (
        bz2.compress(CLEAN.encode())[:99],
        "Copy or download",
        bz2.compress(CLEAN.encode()),
    ),
    "binary": (bytes(range(256)), "gzip", gzip.compress(CLEAN.encode())),
    "damage": (
        gzip.compress(CLEAN.encode())[:10] + b"?" * 99,
        "Copy or download",
        gzip.compress(CLEAN.encode()),
    ),
    "broken JSON": (json.dumps(ROWS).replace('"cy_d"', "cy_d"), "Fix it there", json.dumps(ROWS)),
    "a long line": ('[{"a": "' + "x" * 2 * MAX_RECORD, "one post on each line", lines(ROWS)),
    "empty": ("", "Export it again", CLEAN),
}

# An archive's name, and its contents.
BY_UNPACKING = {
    "swelling.zip": zipped({"posts.csv": PADDED}),
    "swelling.tar.bz2": tarred({"posts.csv": PADDED}, "bz2"),
    "sparse.tar": sparse(CLEAN),
    "nested.zip": zipped({"posts.xlsx": as_sheet(ROWS)}),
    "nested.tar": tarred({"posts.zip": zipped({"posts.csv": CLEAN})}),
}


@pytest.fixture
def outcome(tmp_path):
    """How many posts a preview gives under those settings, or else its message."""

    def preview(source, settings=""):
        tomllib.loads(settings)
        (tmp_path / "tagdrift.toml").write_text(settings)
        try:
            batches = list(kept_posts([str(source)], Workspace.at(tmp_path)))
        except SourceError as error:
            return error.for_terminal()
        return len(pl.concat(batches)) if batches else 0

    return preview


@pytest.mark.parametrize("case", BY_SETTINGS)
def test_the_settings_that_a_message_gives_work(saved, outcome, case):
    content, words, settings = BY_SETTINGS[case]
    assert words in (message := outcome(path := saved(content)))
    assert outcome(path, settings(message)) == len(POSTS)


@pytest.mark.parametrize("case", BY_SAVING)
def test_a_file_saved_as_a_message_says_is_read(saved, outcome, case):
    content, words, mended = BY_SAVING[case]
    assert words in outcome(saved(content))
    assert outcome(saved(mended)) == len(POSTS)


@pytest.mark.parametrize("name", BY_UNPACKING)
def test_an_archive_is_read_once_unpacked(saved, outcome, tmp_path_factory, name):
    path = saved(BY_UNPACKING[name], name)
    assert "unpack it" in outcome(path).lower()
    shutil.unpack_archive(path, folder := tmp_path_factory.mktemp("unpacked"))
    assert outcome(folder) == len(POSTS)


def test_a_locked_zip_is_read_once_unpacked(saved, outcome):
    assert "password.\nUnpack it" in outcome(saved(locked(zipped({"posts.csv": CLEAN}))))
    assert outcome(saved(CLEAN, "posts.csv")) == len(POSTS)


def test_a_wrong_encoding_is_mended_either_way(saved, outcome):
    path, wrong = saved(CLEAN.encode("cp1252")), 'read.encoding = "utf-32"'
    assert "as UTF-8, or correct `read.encoding`" in outcome(path, wrong)
    assert outcome(path, 'read.encoding = "cp1252"') == len(POSTS)
    assert outcome(saved(CLEAN), wrong) == len(POSTS)


def test_a_folder_is_read_without_its_file_of_deep_json(saved, outcome, tmp_path_factory):
    folder = tmp_path_factory.mktemp("posts")
    saved(CLEAN, folder / "posts.csv")
    deep = saved("[" * 99_999, folder / "deep.json")
    assert "Leave this file out" in outcome(deep)
    deep.unlink()
    assert outcome(folder) == len(POSTS)


def test_an_x_archive_is_read_by_each_name_that_the_message_gives(saved, outcome, tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    paths = {name: saved(text, folder / name) for name, text in ARCHIVE.items()}
    assert "folder or zip, or its data/tweets.js" in outcome(paths["data/direct-messages.js"])
    for source in (folder, saved(zipped(ARCHIVE)), paths["data/tweets.js"]):
        assert outcome(source) == 1


def test_a_missing_file_is_read_by_each_name_that_the_message_gives(
    saved, outcome, tmp_path_factory
):
    path = saved(CLEAN, tmp_path_factory.mktemp("posts") / "posts.csv")
    assert "a file, a folder or a glob" in outcome(path.with_name("*.json"))
    for source in (path, path.parent, path.with_name("*.csv")):
        assert outcome(source) == len(POSTS)


def test_lists_of_ids_are_read_as_the_messages_say(saved, outcome, caplog):
    caplog.set_level("INFO", "tagdrift")
    assert "one on each line" in outcome(saved(",".join(IDS)))
    assert outcome(saved("\n".join(IDS))) == 0
    for content in (table(each(lambda p: {"id": p.id, "date": p.iso})), "20\n21\n22\n23\n24\n"):
        message = outcome(path := saved(content))
        assert outcome(path, quoted(message)) == 0
    assert caplog.text.count("would look up 5 on X") == 3


def test_an_archive_of_too_many_files_is_read_once_unpacked(saved, outcome, tmp_path):
    files = {f"{n}.json": json.dumps(ROWS[0] | {"id": n}) for n in range(1_001)}
    assert "Unpack it" in outcome(saved(tarred(files)))
    for name, text in files.items():
        unpacked = saved(text, f"../{tmp_path.name}-unpacked/{name}")
    assert outcome(unpacked.parent) == len(files)
