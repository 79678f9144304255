import subprocess
import sys

from tagdrift.sources.files import find_files, signature


def test_a_folder_gives_its_data_files_in_order(saved, tmp_path, monkeypatch):
    data = [saved("", name) for name in ("a/2021-03-14", "a/outbox.json", "b.CSV", "c.jsonl.gz")]
    others = "README .hidden .git/x.csv a/likes.json x.png x.csv.part ~$b.csv _SUCCESS"
    for name in [*others.split(), "workspace/tagdrift.toml", "workspace/weeks/x.parquet"]:
        saved("", name)
    monkeypatch.chdir(tmp_path)
    assert find_files(".") == data
    assert find_files("*") == find_files("**") == data
    assert find_files("**/*.gz") == data[3:]
    assert find_files("README") == [tmp_path / "README"]
    assert find_files("nothing*") == find_files("x" * 999) == find_files("") == []


def test_an_existing_path_is_never_a_glob(saved):
    bracketed, _ = saved("", "posts[1].csv"), saved("", "posts1.csv")
    assert find_files(str(bracketed)) == [bracketed]


def test_the_signature_follows_the_file(saved):
    before = signature(path := saved("a"))
    assert signature(path) == before
    assert signature(saved("ab")) != before


def test_finding_files_imports_no_data_library():
    code = "import sys, tagdrift.sources.files, tagdrift.sources.options; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "pyarrow", "numpy"} & set(modules)
