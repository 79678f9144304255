"""What the import rules of pyproject.toml cannot say."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import tagdrift


def test_no_module_is_in_a_cycle_however_late_it_imports():
    graph = grimp.build_graph("tagdrift", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("tagdrift.pipeline.state") < order.index("tagdrift.pipeline.stage_list")


def test_no_two_classes_share_a_name():
    packages = Path(tagdrift.__file__).parent.iterdir()
    files = [
        path for entry in packages for path in (entry, *entry.rglob("*")) if path.suffix == ".py"
    ]
    nodes = (node for path in files for node in ast.walk(ast.parse(path.read_text())))
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert names["Stage"] == 1
    assert [name for name, count in names.items() if count > 1] == []


def test_what_is_stale_is_known_with_no_data_library():
    program = "import sys, tagdrift.pipeline.status, tagdrift.pipeline.plan; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "polars", "prefect", "torch"}.intersection(loaded.stdout.split())
