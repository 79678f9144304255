"""A table comes back with the same rows and columns, and each row's own hashtags."""

import csv
import gzip
import io
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from support.invented_posts import invent_posts, text_about
from support.workspaces import build, deliver, new_workspace

import tagdrift
from tagdrift.errors import TagdriftError
from tagdrift.serving.loaded_window import LoadedWindow
from tagdrift.serving.tables.table import BATCH_ROWS

NOON = datetime(2021, 1, 13, 12, tzinfo=UTC)
POSTS = pl.DataFrame(
    {
        "id": [1363811206423248897 + number for number in range(4)],
        "created_at": [NOON, None, NOON, NOON - timedelta(days=7)],
        "author": ["writer1", "writer2", "writer3", None],
        "text": [f'{text_about(1)},\r\n"ba"', f" {text_about(2)}", None, text_about(3)],
    }
)
WRITE = {"parquet": "write_parquet", "csv": "write_csv", "jsonl": "write_ndjson"}


@pytest.fixture(scope="module")
def root(tmp_path_factory, model):
    workspace = new_workspace(tmp_path_factory.mktemp("tables"), model)
    deliver(workspace, invent_posts("2021-W01..2021-W02", per_week=80))
    build(workspace)
    return workspace.root


@pytest.fixture(scope="module")
def suggester(root):
    return tagdrift.open(root)


@pytest.fixture
def asked(monkeypatch):
    """The batches of requests that reach the ranker."""
    batches, answer = [], LoadedWindow.answer
    monkeypatch.setattr(
        LoadedWindow, "answer", lambda self, batch: batches.append(batch) or answer(self, batch)
    )
    return batches


@pytest.fixture
def tag(root, tagdrift_command, tmp_path, monkeypatch):
    """Runs `suggest --file` on a file of that name and content."""
    monkeypatch.chdir(tmp_path)

    def run(name, *options, content=None):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        arguments = "--file", name, "--top", 1, "--min-score", 0, *options
        return tagdrift_command("-w", root, "suggest", *arguments)

    return run


def read_back(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    with path.open(newline="", encoding="utf-8") as file:
        if path.suffix == ".jsonl":
            return list(map(json.loads, file))
        rows = list(csv.DictReader(file))
    return [row | {name: json.loads(row[name]) for name in ("suggested", "scores")} for row in rows]


@pytest.mark.parametrize("written", WRITE)
@pytest.mark.parametrize("given", WRITE)
def test_each_format_gives_each_with_the_rows_own_authors_and_times(
    tag, tmp_path, asked, given, written
):
    getattr(POSTS, WRITE[given])(tmp_path / f"posts.{given}")
    outcome = tag(f"posts.{given}", "--out", f"tagged.{written}")
    assert (outcome.status, outcome.out) == (0, "")
    assert "4 rows" in outcome.err
    rows = read_back(tmp_path / f"tagged.{written}")
    assert [list(row) for row in rows] == [[*POSTS.columns, "suggested", "scores"]] * 4
    assert [int(row["id"]) for row in rows] == POSTS["id"].to_list()
    assert [row["text"] or None for row in rows] == POSTS["text"].to_list()
    assert [row["suggested"] for row in rows] == [["Topic1"], ["Topic2"], [], ["Topic3"]]
    assert [len(row["scores"]) for row in rows] == [1, 1, 0, 1]
    assert [(one.author, one.at) for one in asked[0]] == POSTS["author", "created_at"].rows()


def test_parquet_keeps_its_types_and_the_index_of_pandas(tag, tmp_path):
    frame = pd.DataFrame(
        {
            "post": [{"text": "x", "n": 1}, None],
            "text": [text_about(1), text_about(2)],
            "size": pd.Categorical(["small", "large"], ["large", "small"], ordered=True),
            "price": [Decimal("1.10"), None],
            "image": [b"\xff", None],
            "month": pd.period_range("2021-01", periods=2, freq="M"),
            "watched": pd.to_timedelta([1, 2], "s"),
            "vector": [[0.5], []],
        },
        index=pd.Index([7, 7], name="label"),
    )
    frame.to_parquet(tmp_path / "posts.parquet")
    assert tag("posts.parquet", "--out", "tagged.parquet").status == 0
    tagged = pd.read_parquet(tmp_path / "tagged.parquet").drop(columns=["suggested", "scores"])
    pd.testing.assert_frame_equal(tagged, pd.read_parquet(tmp_path / "posts.parquet"))
    assert "`image` of posts.parquet holds bytes" in tag("posts.parquet", "--out", "t.csv").err
    frame.drop(columns=["image", "month"]).to_parquet(tmp_path / "posts.parquet")
    assert tag("posts.parquet", "--out", "tagged.jsonl").status == 0
    assert tag("posts.parquet", "--out", "tagged.csv").status == 0
    cells = [
        (row["post"], row["size"], row["vector"]) for row in read_back(tmp_path / "tagged.csv")
    ]
    assert cells == [('{"text":"x","n":1}', "small", "[0.5]"), ("", "large", "[]")]


def test_a_spreadsheet_s_csv_comes_back_as_it_was_saved(tag, tmp_path, asked):
    content = f"\ufeffMy export\r\n\r\n;Text;Date;n;n\r\n007;{text_about(1)};13/01/2021;=1;1,50\r\n"
    assert tag("posts.csv", "--out", "tagged.csv", content=content + "\r\n;;;;\r\n").status == 0
    names, first, empty = (tmp_path / "tagged.csv").read_text("utf-8").splitlines()
    assert names == "\ufeff;Text;Date;n;n;suggested;scores"
    assert first.startswith(f'007;{text_about(1)};13/01/2021;=1;1,50;"[""Topic1""]";[')
    assert empty == ";;;;;[];[]"
    assert asked[0][0].at == datetime(2021, 1, 13, tzinfo=UTC)


def test_a_column_of_texts_as_pandas_writes_it_keeps_every_row(tag, tmp_path):
    texts = [f"{text_about(1)}\rba", "", "be; bi"]
    content = pd.DataFrame({"text": texts}).to_csv(index=False)
    assert tag("posts.csv", "--out", "tagged.csv", content=content + "  \n").status == 0
    assert [row["text"] for row in read_back(tmp_path / "tagged.csv")] == texts


def test_columns_with_unusual_names_are_found_by_what_they_hold(tag, asked):
    posts = pl.DataFrame(invent_posts("2021-W02")).drop("id")
    content = posts.rename({"text": "Beitrag", "created_at": "Wann"}).write_csv()
    assert "Beitrag" in tag("posts.csv", content=content).err
    assert [(one.text, one.at.isoformat()) for one in asked[0]] == posts[
        "text", "created_at"
    ].rows()


def test_json_objects_keep_their_own_keys_and_values(tag, tmp_path, asked):
    rows = [
        {"text": text_about(1) + " \ud83d", "user": {"screen_name": "ann"}, "n": 2**70, "x": 1},
        {"x": 0.5, "text": text_about(2), "n": "many"},
    ]
    lines = gzip.compress("\n\n".join(map(json.dumps, rows)).encode())
    assert tag("posts.gz", "--out", "tagged.jsonl", content=lines).status == 0
    tagged = read_back(tmp_path / "tagged.jsonl")
    assert [list(row.items())[:-2] for row in tagged] == [list(row.items()) for row in rows]
    assert asked[0][0].author == "ann"
    assert tag("posts.gz", "--out", "tagged.parquet").status == 0
    assert pl.read_parquet(tmp_path / "tagged.parquet")["n", "x", "user"].rows() == [
        (str(2**70), 1, '{"screen_name": "ann"}'),
        ("many", 0.5, None),
    ]


def test_json_numbers_stay_as_written_and_each_object_has_its_own_text(tag, tmp_path):
    start = f'{{"full_text": "{text_about(1)}", "n": [1e400, 0.12345678901234567890]'
    content = f'{start}}}\n{{"text": "{text_about(2)}"}}\n{{}}\n'
    assert tag("posts.jsonl", "--out", "tagged.jsonl", content=content).status == 0
    assert (tmp_path / "tagged.jsonl").read_text().startswith(start)
    rows = read_back(tmp_path / "tagged.jsonl")
    assert [row["suggested"] for row in rows] == [["Topic1"], ["Topic2"], []]


def test_times_may_be_numpy_s_or_empty(suggester, asked):
    suggester.suggest(POSTS["text"], at=POSTS["created_at"].to_numpy())
    suggester.suggest(["ba", "be"], at=pd.Series(["", "2021-01-13"]))
    times = [[one.at for one in batch] for batch in asked]
    assert times == [POSTS["created_at"].to_list(), [None, NOON]]


def test_a_post_does_not_become_a_formula_in_a_csv(tag, tmp_path):
    formulas = ["=1+1", "@SUM(A1)", "-2+3+cmd|' /C calc'!A0", '+1 + HYPERLINK("x")']
    formulas += ["+1+1", "-A1", "@SUM (A1)", '+"a b"&HYPERLINK("x")']
    harmless = ["@ann thanks", "-5", "+1.5e3", "a=b"]
    pl.DataFrame({"text": formulas + harmless}).write_parquet(tmp_path / "posts.parquet")
    assert tag("posts.parquet", "--out", "tagged.csv").status == 0
    texts = [row["text"] for row in read_back(tmp_path / "tagged.csv")]
    assert texts == [f"'{formula}" for formula in formulas] + harmless


def test_a_long_table_goes_through_in_batches_and_in_order(tag, tmp_path, asked):
    texts = [text_about(row % 7) if row % 500 == 0 else None for row in range(2 * BATCH_ROWS + 1)]
    pq.write_table(pa.table({"text": texts}), tmp_path / "posts.parquet")
    assert tag("posts.parquet", "--out", "tagged.parquet").status == 0
    assert pl.read_parquet(tmp_path / "tagged.parquet")["suggested"].to_list() == [
        [f"Topic{row % 7}"] if text else [] for row, text in enumerate(texts)
    ]
    assert max(map(len, asked)) <= BATCH_ROWS


def test_without_out_each_row_or_line_gets_one_line(tag, tmp_path, monkeypatch):
    assert tag("posts", content=POSTS.write_csv()).out == "#Topic1\n#Topic2\n\n#Topic3\n"
    lines = f'text\n{text_about(1)}, "ba\n\n{text_about(2)}; be, bi'
    packed = tag("posts.gz", content=gzip.compress(f"{lines}\n".encode()))
    assert packed.out.splitlines()[1:] == ["#Topic1", "", "#Topic2"]
    assert tag("posts.txt", content=lines).out.splitlines()[1:] == ["#Topic1", "", "#Topic2"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
    assert tag("-", "--out", "tagged.jsonl").status == 0
    assert [row["text"] for row in read_back(tmp_path / "tagged.jsonl")] == lines.split("\n")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(POSTS.write_csv().encode())))
    assert "cannot be piped" in tag("-").err


def test_options_overrule_the_columns_and_a_bad_time_is_counted(tag, asked):
    content = f"text,author,date\n{text_about(1)},ann,soon\n{text_about(2)},bob,2021-01-13\n"
    assert "time of 1 of its rows" in tag("posts.csv", content=content).err
    tag("posts.csv", "--author", "cy", "--at", "2021-01-13")
    assert [(one.author, one.at) for one in asked[-1]] == [("cy", NOON)] * 2


@pytest.mark.parametrize(
    ("name", "content", "out", "cause"),
    [
        ("a.csv", "foo,bar\n1,2\n", "b.csv", "text"),
        ("a.csv", "id,text\n1,ba\n2,ba,be\n", "b.csv", "line 3, has 3 cells"),
        ("a.csv", 'id,text\n1,"ba\n2,be\n', "b.csv", "line 2, has a quote"),
        ("a.csv", "id,text\n1,bé\n".encode("cp1252"), "b.csv", "line 2, is cut short, or is not"),
        ("a.csv", "text,date\nba,01/02/2021\n", "b.csv", "day-first or month-first"),
        ("a.csv", "text,scores\nba,1\n", "b.csv", "`scores` already"),
        ("a.csv", "text\nba\n", "b.xlsx", ".parquet, .csv"),
        ("a.jsonl", '{"text": "ba"}\n{"text": "b', "b.csv", "line 2, is not a whole JSON object"),
        ("a.json", '[{"text": "ba"}]', "b.csv", "one object on each line"),
        ("a.parquet", b"PAR1 and no more", "b.csv", "damaged Parquet"),
    ],
)
def test_a_table_that_cannot_be_given_back_is_refused_and_nothing_is_written(
    tag, tmp_path, name, content, out, cause
):
    (tmp_path / out).write_text("from before")
    outcome = tag(name, "--out", out, content=content)
    assert outcome.status == 1
    assert cause in outcome.err
    assert {path.name for path in tmp_path.iterdir()} == {name, out}
    assert (tmp_path / out).read_text() == "from before"


def test_a_polars_frame_comes_back_with_what_its_columns_would_get(suggester):
    tagged = suggester.suggest(POSTS, min_score=0)
    assert_frame_equal(tagged.drop("suggested", "scores"), POSTS)
    text, author, at = POSTS["text", "author", "created_at"]
    found = suggester.suggest(text, authors=author, at=at, min_score=0)
    assert tagged["suggested"].to_list() == [[one.hashtag for one in row] for row in found]
    assert tagged["scores"].to_list() == [[one.score for one in row] for row in found]
    assert suggester.suggest(POSTS.clear()).schema == tagged.schema


def test_a_pandas_frame_keeps_its_index_and_is_not_changed(suggester, asked):
    frame = POSTS.to_pandas().set_index("created_at").assign(mixed=[1, "a", None, [2]])
    tagged = suggester.suggest(frame, top=1, min_score=0)
    pd.testing.assert_frame_equal(tagged.drop(columns=["suggested", "scores"]), frame)
    assert tagged["suggested"].tolist() == [["Topic1"], ["Topic2"], [], ["Topic3"]]
    assert [(one.author, one.at) for one in asked[0]] == POSTS["author", "created_at"].rows()
    with pytest.raises(TagdriftError, match="`suggested` already"):
        suggester.suggest(tagged)


@pytest.mark.parametrize("kind", ["str", "string", object, "category"])
def test_a_series_may_have_missing_values(suggester, asked, kind):
    frame = POSTS.to_pandas().astype({"text": kind, "author": kind}).set_axis([9, 3, 3, 0])
    found = suggester.suggest(frame.text, 1, frame.author, at=frame.created_at, min_score=0)
    assert list(map(len, found)) == [1, 1, 0, 1]
    assert [(one.author, one.at) for one in asked[0]] == POSTS["author", "created_at"].rows()


def test_ids_that_pandas_made_floats_are_authors_unless_they_were_rounded(suggester, asked):
    suggester.suggest(["ba", "be"], authors=pd.Series([12, None]))
    assert [one.author for one in asked[0]] == ["12", None]
    with pytest.raises(TagdriftError, match="whole id"):
        suggester.suggest(["ba", "be"], authors=pd.Series([1363811206423248897, None]))
