"""The parts of the benchmarks on which their figures rest. Nothing is timed."""

import ast
import subprocess
import sys
from argparse import ArgumentParser
from importlib import import_module
from inspect import signature
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import clusters
from support.shared_data import shared_file

from benchmarks.__main__ import BENCHMARKS, main
from benchmarks.peers.plain_index import PlainIndex
from benchmarks.plot import draw
from benchmarks.profiles import published_rho
from benchmarks.results import Figure, load, save, table

CHECKOUT = Path(__file__).parents[1]


def test_every_module_imports_and_so_does_what_its_functions_import_later():
    for path in (CHECKOUT / "benchmarks").rglob("*.py"):
        import_module(".".join(path.relative_to(CHECKOUT).with_suffix("").parts))
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(
                ("tagdrift", "benchmarks")
            ):
                exec(ast.unparse(node), {})


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_has_help_and_takes_the_arguments_that_it_declares(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    benchmark, parser = import_module(f"benchmarks.{name}"), ArgumentParser(add_help=False)
    assert benchmark.__doc__ in capsys.readouterr().out
    benchmark.add_arguments(parser)
    signature(benchmark.run).bind(**{action.dest: None for action in parser._actions})


@pytest.mark.parametrize(("names", "shown"), [([], BENCHMARKS), (["gpu"], ["pack", "run"])])
def test_the_list_and_the_gpu_benchmark_start_with_no_library_installed(names, shown):
    command = [sys.executable, "-S", "-E", "-m", "benchmarks", *names, "--help"]
    printed = subprocess.check_output(command, cwd=CHECKOUT, text=True)
    assert all(word in printed for word in shown)


def test_the_plain_index_has_a_row_for_each_hashtag_and_sees_the_lists_that_it_is_said_to():
    vectors, queries = np.vstack(clusters.WEEKS), clusters.QUERIES
    hashtags = pl.Series([[f"own{post}", "shared"][: 1 + post % 2] for post in range(len(vectors))])
    plain = PlainIndex(vectors, hashtags, lists=100)
    assert plain.index.ntotal == hashtags.list.len().sum()

    nearest = clusters.TRUE_NEIGHBOURS[:, :1]
    is_seen = plain.probes_to_reach(queries, nearest)[:, 0] == 1
    assert 0 < is_seen.mean() < 1
    answers = plain.suggest(queries, k=2, probes=1)
    pairs = zip(nearest[:, 0], answers, strict=True)
    assert [f"own{post}" in answer for post, answer in pairs] == is_seen.tolist()


def test_the_table_and_the_plot_are_made_of_the_sections_that_were_saved(tmp_path):
    figures = [
        Figure("Slower", "s", 4, 2, 100, 300),
        Figure("Faster", "posts/s", 3000, 1000),
        Figure("Recall", "%", 40.25, 40.5),
    ]
    record = {"title": "Work", "scale": 0.5, "note": "", "figures": list(map(vars, figures))}
    save(tmp_path, "stages", record)
    results = load(tmp_path, ["week", "stages"])
    title, _, _, _, *rows = table(results).splitlines()
    assert title == "### Work (a trial at scale 0.5)"
    assert rows == [
        "| Slower | 4.00 s, 100 MB | 2.00 s, 300 MB | 0.50× |",
        "| Faster | 3,000 posts/s | 1,000 posts/s | 3.00× |",
        "| Recall | 40.25% | 40.50% | -0.25 points |",
    ]
    draw(results, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_grammatical_profiles_give_the_published_figures_from_the_published_counts():
    folder = shared_file("data/change/semeval_en")
    found = [published_rho(folder, kind) for kind in ("morphology", "syntax", "max", "mean")]
    assert np.round(found, 3).tolist() == [0.218, 0.331, 0.320, 0.321]
