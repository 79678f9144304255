"""The install for serving alone, made in an empty environment as the docs say."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from support.habits import posts_with_habits
from support.invented_posts import text_about
from support.workspaces import build, deliver, new_workspace

import tagdrift

PROJECT = Path(__file__).parents[2]
TEXT = text_about(2)
EVERY_MODULE = """
import importlib, pkgutil, tagdrift.serving, tagdrift.encoders.static
for module in pkgutil.walk_packages(tagdrift.serving.__path__, "tagdrift.serving."):
    importlib.import_module(module.name)
"""


@pytest.fixture
def built(tmp_path, model):
    folder = shutil.copytree(model, tmp_path / "model")
    workspace = new_workspace(tmp_path / "built", folder, retrain__methods=[])
    deliver(workspace, posts_with_habits("2021-W01..2021-W02"))
    build(workspace)
    shutil.rmtree(folder)
    return workspace.root


def install(checkout, environment):
    """From no more of the project than an image is given."""
    checkout.mkdir()
    for name in [*re.findall(r"(?m)^!(.+)", (PROJECT / ".dockerignore").read_text()), "uvw"]:
        subprocess.run(["cp", "-a", PROJECT / name, checkout], check=True)
    page = (PROJECT / "docs/guides/serving-install.md").read_text()
    commands = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1]
    path = f"{environment['PATH']}{os.pathsep}{PROJECT / '.uv/bin'}"
    variables = environment | {"PATH": path, "UV_COMPILE_BYTECODE": "0"}
    made = subprocess.run(
        ["sh", "-ec", commands], cwd=checkout, env=variables, capture_output=True, text=True
    )
    if "Failed to fetch" in made.stderr:
        pytest.skip("needs packages that could not be fetched")
    assert made.returncode == 0, made.stderr
    return checkout / ".venv-serving"


def share_compiled_loops(venv):
    """Which saves compiling them again. Numba checks each against its source."""
    ours, (theirs,) = Path(tagdrift.__file__).parent, venv.glob("lib/*/site-packages/tagdrift")
    for path in ours.rglob("*.nb[ci]"):
        (folder := theirs / path.parent.relative_to(ours)).mkdir(exist_ok=True)
        shutil.copy(path, folder)


def test_it_serves_a_copied_workspace_with_no_model_or_cache(built, tmp_path, environment):
    (expected,) = tagdrift.open(built).suggest([TEXT], top=3, explain=True)
    environment.pop("PYTHONPATH", None)
    venv = install(tmp_path / "checkout", environment)
    packages = " ".join(path.name.lower() for path in venv.glob("lib/*/site-packages/*.dist-info"))
    assert not re.findall("torch|transformers|prefect|mlflow|nvidia|faiss_gpu", packages)
    assert sum(path.lstat().st_size for path in venv.rglob("*")) < 800e6  # and 80 MB of bytecode
    share_compiled_loops(venv)

    root = shutil.copytree(built, tmp_path / "copy")
    (home := tmp_path / "home").mkdir()
    options = {"cwd": home, "env": {"HOME": str(home), "TAGDRIFT_API__TOKEN": "hush"}, "text": True}
    subprocess.run([venv / "bin/python", "-c", EVERY_MODULE], check=True, **options)
    program = [venv / "bin/tagdrift", "--workspace", root]

    asked = ["suggest", TEXT, "--top", "3", "--explain", "--json"]
    found = json.loads(subprocess.check_output([*program, *asked], **options))["suggestions"]
    assert [item["hashtag"] for item in found] == [item.hashtag for item in expected]
    assert "meaning" in found[0]["evidence"]
    assert found[0]["evidence"] == pytest.approx(expected[0].evidence, abs=0.001)

    (table := tmp_path / "drafts.csv").write_text(f"text,author\n{TEXT},Writer3\n")
    assert "Topic2" in subprocess.check_output([*program, "suggest", "--file", table], **options)

    refused = subprocess.run([*program, "run"], capture_output=True, **options)
    assert (refused.returncode, len(refused.stderr.splitlines())) == (1, 2)
    assert "./uvw sync" in refused.stderr

    serve = [*program, "serve", "--port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, **options) as server:
        try:
            url = next(line for line in server.stderr if "http://" in line).split()[-1]
            signed = {"Authorization": "Bearer hush"}
            with httpx.Client(base_url=url, headers=signed, trust_env=False, timeout=120) as api:
                assert expected[0].hashtag in api.post("/suggest", json={"texts": [TEXT]}).text
                assert api.get("/").status_code == 200
                post = {"id": "live-1", "text": f"{TEXT} #BornNow", "author": "Writer3"}
                assert api.post("/posts", json={"posts": [post]}).json()["kept"] == 1
                assert api.post("/erasures", json={"authors": ["writer3"]}).status_code == 202
        finally:
            server.kill()
    assert not list(home.iterdir())  # no cache, and no id for ONNX Runtime's telemetry
