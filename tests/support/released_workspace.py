"""Writes the sample workspace of a release, through the commands of whichever is installed.

    PYTHONPATH=tests python tests/support/released_workspace.py ARCHIVE

Each format's archive, in tests/storage/formats, is written
once, by the commit that released it, and never again.
"""

import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from support.invented_posts import invent_posts, text_about, write_posts
from support.tiny_models import save_tiny_encoder

ROW_NUMBER, X_ID, AUTHOR = "7", "1352000000000000123", "Leaver"
ERASED = [
    {"id": post_id, "created_at": "2021-01-21T10:00:00Z", "author": author, "text": text}
    for post_id, author, text in [
        (ROW_NUMBER, "writer1", "zu zo #Erased"),
        (X_ID, "writer2", "zu zi #Erased"),
        ("theirs", AUTHOR, "zu za #Erased"),
    ]
]
TEXTS = [text_about(topic) for topic in range(3)]
QUERIES = {
    "posts": "SELECT id, week, author, text, hashtags FROM posts ORDER BY ALL",
    "metrics": "FROM metrics ORDER BY ALL",
}


def tagdrift(*arguments):
    command = [sys.executable, "-m", "tagdrift", "--workspace", "workspace", *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write(archive):
    """It has an overwritten source, a pruned week, erasures, and a model at a relative path."""
    save_tiny_encoder(Path("encoder"))
    export = Path("workspace/inbox/export.csv")
    write_posts(export, invent_posts("2021-W01..2021-W02", per_week=90))
    Path("workspace/tagdrift.toml").write_text('[encoder]\nmodel = "encoder"\n')
    tagdrift("run")
    write_posts(export, [*invent_posts("2021-W03..2021-W05", per_week=90), *ERASED])
    tagdrift("run")
    tagdrift("erase", ROW_NUMBER, X_ID, "--author", AUTHOR, "--yes")
    tagdrift("run")
    tagdrift("prune", "--keep", "4", "--yes")
    tagdrift("run")

    answers = {name: tagdrift("sql", "--json", query) for name, query in QUERIES.items()}
    answers["suggest"] = "".join(tagdrift("suggest", "--json", text) for text in TEXTS)
    rows = {name: list(map(json.loads, lines.splitlines())) for name, lines in answers.items()}
    Path("answers.json").write_text(json.dumps(rows))
    with tarfile.open(archive, "w:xz") as packed:
        for name in ("encoder", "workspace", "answers.json"):
            packed.add(name, filter=_without_this_machines_paths)


def _without_this_machines_paths(member):
    return None if Path(member.name).name in ("state", "catalog.duckdb") else member


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        write(target)
