"""Times the hydration of a dump of X API v1.1 lines, beside a plain `json.loads` loop.

The posts are generated, about 4 KB each, in a temporary folder that needs 4 GB for a million.
With --files, it also times a folder that has each post in a file of its own.
Each reader runs in a process of its own, so that its peak memory is its own.
"""

import json
import random
import resource
import tempfile
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.processes import fresh_process, peak_megabytes
from benchmarks.results import print_table
from benchmarks.timing import stopwatch

START = datetime(2021, 1, 4, tzinfo=UTC)
DATE = "%a %b %d %H:%M:%S %z %Y"
WORDS = "river morning vote café garden train letter bridge &amp; music window harvest 🌱"


def user(number: int) -> dict:
    site = "https://images.example/1234567890"
    images = ("image_url", "image_url_https", "background_image_url", "banner_url")
    colours = ("background", "link", "sidebar_border", "sidebar_fill", "text")
    counts = ("followers", "friends", "listed", "favourites", "statuses")
    flags = ("protected", "verified", "geo_enabled", "contributors_enabled", "is_translator")
    return {
        "id": number,
        "id_str": str(number),
        "screen_name": f"user{number}",
        "name": f"User {number}",
        "description": WORDS,
        "created_at": START.strftime(DATE),
        **{f"profile_{name}": f"{site}/{name}_normal.jpg" for name in images},
        **{f"profile_{name}_color": "C0DEED" for name in colours},
        **{f"{name}_count": number % 997 for name in counts},
        **dict.fromkeys(flags, False),
        **dict.fromkeys(("url", "location", "utc_offset", "time_zone", "following")),
    }


def post(number: int, chance: random.Random) -> dict:
    """Half of all posts have hashtags, and half are long."""
    tags = [f"Topic{chance.randrange(5_000)}" for _ in range(chance.choice((0, 0, 1, 3)))]
    words = chance.choices(WORDS.split(), k=chance.choice((10, 35)))
    text = " ".join([*words, *(f"#{tag}" for tag in tags)])
    link = {"url": "https://t.co/abcdefghij", "expanded_url": "https://news.example/" + "a" * 10}
    entities = {
        "hashtags": [{"text": tag, "indices": [10, 20]} for tag in tags],
        "urls": [{**link, "indices": [0, 23]}],
        "user_mentions": [],
    }
    replies = ("status_id", "status_id_str", "user_id", "user_id_str", "screen_name")
    post_id = 1_345_882_635_474_710_532 + number * 4_194_304_007
    short = {
        "created_at": (START + timedelta(seconds=number)).strftime(DATE),
        "id": post_id,
        "id_str": str(post_id),
        "text": text[:140],
        "truncated": len(text) > 140,
        "user": user(chance.randrange(1, 100_000)),
        "entities": entities,
        **{f"in_reply_to_{name}": None for name in replies},
        **{f"{name}_count": 0 for name in ("quote", "reply", "retweet", "favorite")},
        "lang": "en",
    }
    if short["truncated"]:
        short["extended_tweet"] = {"full_text": text, "entities": entities}
        short["entities"] = {**entities, "hashtags": []}
    return short


def write_dump(path: Path, lines: int) -> None:
    """A third are reposts and the rest quotes, so each line holds a second post."""
    chance = random.Random(0)
    others = [json.dumps(post(number, chance)) for number in range(1_000)]
    with path.open("w") as file:
        for number in range(lines):
            key = "quoted_status" if number % 3 else "retweeted_status"
            file.write(
                f'{json.dumps(post(number, chance))[:-1]}, "{key}": {chance.choice(others)}}}\n'
            )


def as_folder(dump: Path) -> Path:
    (folder := dump.with_name("posts")).mkdir()
    with dump.open() as lines:
        for number, line in enumerate(lines):
            (folder / f"{number}.json").write_text(line)
    return folder


def with_tagdrift(path: Path) -> int:
    """All of the hydrate stage: reading, cleaning, and writing the weeks into a workspace."""
    from tagdrift.operations.sources import add_sources
    from tagdrift.pipeline.state import WorkspaceState
    from tagdrift.storage.workspace import Workspace

    workspace = Workspace.at(path.with_name("workspace"))
    add_sources(workspace, [str(path)])
    return sum(sum(file.kept.values()) for file in WorkspaceState(workspace).hydrated.values())


def with_json_loads(path: Path) -> int:
    """The least that a script would do: it parses no date, cleans no text and keeps nothing."""
    kept = 0
    for name in sorted(path.iterdir()) if path.is_dir() else [path]:
        with name.open(encoding="utf-8") as file:
            for line in map(json.loads, file):
                tags = line.get("extended_tweet", line)["entities"]["hashtags"]
                kept += bool(tags) and "retweeted_status" not in line
    return kept


def measured(reader: Callable[[Path], int], path: Path) -> list[str]:
    with stopwatch() as elapsed:
        kept = reader(path)
    peak = peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
    return [f"{kept:,}", f"{elapsed.seconds:.1f}", f"{peak:.0f} MB"]


def reader_rows(lines: int, is_split: bool) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        write_dump(path := Path(folder, "dump.jsonl"), lines)
        size = f"{path.stat().st_size / 1e9:.2f} GB"
        if is_split:
            path, size = as_folder(path), f"{lines:,} files"
        for name, reader in {"tagdrift": with_tagdrift, "json_loads": with_json_loads}.items():
            with fresh_process() as process:
                figures = process.submit(measured, reader, path).result()
            yield [f"{lines:,}", size, name, *figures]


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--lines", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--files", type=int, nargs="*", default=[30_000])


def run(lines: list[int], files: list[int]) -> None:
    header = ["Lines", "File", "Reader", "Posts kept", "Seconds", "Peak memory"]
    cases = [*((count, False) for count in lines), *((count, True) for count in files)]
    print_table(header, (row for case in cases for row in reader_rows(*case)))
