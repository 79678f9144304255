import polars as pl
import pytest
from support.invented_files import IDS, ISO, LAYOUTS, WHEN, lines, read, table

from tagdrift.errors import SourceError
from tagdrift.sources.id_rows import ID_ROW
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.reader import is_id_list, read_ids

DEFAULTS = ReadOptions()


def ids(path, options=DEFAULTS):
    assert is_id_list(path, options)
    rows = pl.concat(read_ids(path, options))
    assert rows.schema == ID_ROW
    return rows


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(IDS),
        "\ufeff" + "\r\n\r\n".join(IDS),
        "My ids\n" + "\n".join(IDS),
        "tweets\n" + "\n".join(IDS),
        "".join(f"{id_}\tpositive\n" for id_ in IDS),
        "".join(f'="{id_}"\n' for id_ in IDS),
        "".join(f"https://x.com/ann/status/{id_}?s=20\n" for id_ in IDS),
        table([{"label": "no", "Tweet ID": id_} for id_ in IDS], ";"),
        table([{"url": f"twitter.com/i/web/status/{id_}"} for id_ in IDS]),
        lines({"id": int(id_)} for id_ in IDS),
    ],
)
def test_a_list_may_have_a_header_more_columns_or_urls(saved, text):
    rows = ids(path := saved(text))
    assert rows.drop("line").rows() == [("x", id_, WHEN, None) for id_ in IDS]
    with pytest.raises(SourceError, match="is a list of ids"):
        read(path)


def test_each_line_names_its_own_platform(saved):
    at_uri, status = "at://did:plc:a/app.bsky.feed.post/3k", "https://social.example/@ann/109"
    cells = ["20", "https://bsky.app/profile/ann.example/post/3k", at_uri, status + "/", "oops"]
    assert ids(saved("\n".join([*cells, "9" * 19, "9" * 25]))).rows() == [
        ("x", "20", None, 1, None),
        ("bluesky", "at://ann.example/app.bsky.feed.post/3k", None, 2, None),
        ("bluesky", at_uri, None, 3, None),
        ("mastodon", status, None, 4, None),
        (None, None, None, 5, "no_id"),
        ("x", "9" * 19, None, 6, "future_date"),
        (None, None, None, 7, "no_id"),
    ]


def test_a_table_with_times_is_an_id_list_only_if_declared(saved):
    path = saved(table([{"id": id_, "created_at": ISO} for id_ in IDS]))
    assert not is_id_list(path, DEFAULTS)
    assert ids(path, ReadOptions(id_list=True))["id"].to_list() == IDS
    assert not is_id_list(saved(LAYOUTS["rtweet"][0]), ReadOptions(id_list=True))


@pytest.mark.parametrize("rounded", ["1.2E+18", "1,37110E+18", "1.3711041617444454e+18"])
def test_an_id_that_a_spreadsheet_rounded_is_refused_with_its_line(saved, rounded):
    with pytest.raises(SourceError, match="line 3, has an id that a spreadsheet rounded"):
        ids(saved(f"id\n{IDS[0]}\n" + f'"{rounded}"\n'))
    with pytest.raises(SourceError, match="line 2, has an id that a spreadsheet rounded"):
        read(saved(table([{"id": rounded, "date": ISO, "text": "#a"}])))


def test_ids_that_went_through_a_float_are_refused(saved, tmp_path):
    posts = [{"id": float(IDS[0]), "date": ISO, "text": "#a"}]
    pl.DataFrame(posts).write_parquet(parquet := tmp_path / "floats")
    for path in (parquet, saved(lines(posts))):
        with pytest.raises(SourceError, match="line 1, has an id that a spreadsheet rounded"):
            read(path)


def test_ids_cut_to_fifteen_digits_are_refused_unless_vouched_for(saved):
    path = saved("".join(f"{id_[:15]}0000\n" for id_ in IDS))
    with pytest.raises(SourceError, match=r"(?s)line 1, .*end in zeros.*round_ids"):
        ids(path)
    assert len(ids(path, ReadOptions(round_ids=True))) == 3


def test_ids_that_mostly_end_in_00_draw_a_warning(saved, caplog):
    ids(saved("".join(f"{IDS[0][:16]}{n}00\n" for n in range(1, 10))))
    assert "end in 00" in caplog.text


def test_a_rounded_id_is_restored_from_the_link_and_a_rounded_author_left_out(saved):
    post = {"id": "1.37E+18", "link": f"https://x.com/a/status/{IDS[0]}", "user_id": "1.2E+18"}
    rows = read(saved(table([{**post, "date": ISO, "text": "#a"}])))
    assert rows.select("id", "author_id").rows() == [(IDS[0], None)]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (",0", "{n},{id}"),
        ('"","x"', '"{n}","{id}"'),
        ("", "{n}\t{id}"),
        ("", "{id},1262039214293766145"),
        ("id,link", "{n},https://x.com/ann/status/{id}"),
    ],
)
def test_row_numbers_are_not_taken_for_ids(saved, header, row):
    path = saved("\n".join([header, *(row.format(n=n, id=id_) for n, id_ in enumerate(IDS))]))
    assert is_id_list(path, ReadOptions())
    assert pl.concat(read_ids(path, ReadOptions()))["id"].to_list() == IDS


def test_ids_on_one_line_are_refused_rather_than_cut_to_the_first(saved):
    with pytest.raises(SourceError, match="all its ids on one line"):
        is_id_list(saved(",".join(IDS)), ReadOptions())


def test_a_gotosocial_link_is_a_mastodon_id(saved):
    link = "https://social.example/@ann/statuses/01HABC"
    (ids,) = read_ids(saved(link), ReadOptions())
    assert ids.select("platform", "id").rows() == [("mastodon", link)]
