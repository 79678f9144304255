"""What disks and people do to files."""

import json
import re
from collections import defaultdict

from tagdrift.storage.checksums import stamp


def flip_a_bit(path):
    contents = bytearray(path.read_bytes())
    contents[len(contents) * 2 // 3] ^= 1
    path.write_bytes(contents)


def zero_some_bytes(path):
    contents = path.read_bytes()
    third = len(contents) // 3
    path.write_bytes(contents[:third] + bytes(third) + contents[2 * third :])


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


HARMS = {"flipped": flip_a_bit, "zeroed": zero_some_bytes, "cut": cut_short}
HARMS["deleted"] = lambda path: path.unlink()


def rot(workspace, path):
    """Flips a bit as a disk does, with no change that the file system tells of."""
    flip_a_bit(path)
    note = workspace.state("verified.json")
    note.write_text(
        json.dumps(json.loads(note.read_text()) | {workspace.portable(path): stamp(path)})
    )


def stored_files(workspace):
    """All that tagdrift has written, by kind, so that a draw is as likely to hit a rare kind."""
    kinds = defaultdict(list)
    for path in sorted(workspace.root.rglob("*")):
        room = path.relative_to(workspace.root).parts[0]
        if path.is_file() and room not in ("inbox", "locks", "tagdrift.toml", "catalog.duckdb"):
            kinds[room, re.sub(r"[0-9a-f]{16,}|[0-9]{4}-W[0-9]+", "", path.name)].append(path)
    return kinds
