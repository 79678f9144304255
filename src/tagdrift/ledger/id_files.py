"""A file of ids to erase. Unlike a source, it is accepted whole or not at all."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from tagdrift.errors import SourceError
from tagdrift.ledger.own_ids import exact_ids
from tagdrift.ledger.requests import CUT, first_cut
from tagdrift.ledger.tombstones import untimed
from tagdrift.posts.hashtags import cleaned_texts
from tagdrift.posts.identity import id_in_url, is_issued, unwrapped
from tagdrift.sources.contents import Contents
from tagdrift.sources.normalize import check_ids, to_rows, with_ids
from tagdrift.sources.options import ReadOptions
from tagdrift.sources.reader import contents_of, day_first_test
from tagdrift.sources.streams import Stream, streams_of
from tagdrift.storage.workspace import Workspace

_ONE_WORD = r"^[^\s,;\x00-\x1f]+$"
_NOTHING_ERASED = "Nothing was erased. Give an id or a link on each line, or a column named id."


def read_id_file(workspace: Workspace, path: Path) -> list[str]:
    """Any list of ids, or any file of posts, that `run` reads; or ids of one's own, one a line."""
    streams = streams_of(path, workspace.settings.read.encoding)
    ids = [post_id for stream in streams for post_id in _ids(workspace, stream)]
    if not ids:
        raise SourceError(f"{path} holds no id.", _NOTHING_ERASED)
    return ids


def _ids(workspace: Workspace, stream: Stream) -> list[str]:
    options = workspace.settings.read.model_copy(update={"id_list": True})
    contents = contents_of(stream, options)
    if contents.header and ("id" in contents.header.missing or _starts_with_a_name(stream)):
        contents = replace(contents, raw_posts=lambda: iter([_lines(stream)]))
    batches = [with_ids(raw_posts) for raw_posts in contents.raw_posts()]
    if not batches:
        return []
    rows = pl.concat(batch.select("id", "line", "dropped") for batch in batches)
    check_ids(rows, stream, options.round_ids)
    post_id = pl.col("id")
    is_timed = untimed(rows["id"])["second"].is_not_null()
    ids, rows = rows["id"], rows.with_columns(unwrapped(rows["id"]))
    is_a_platforms = post_id.str.contains(r"^[0-9]+$") | id_in_url(post_id).is_not_null()
    is_bad = (pl.col("dropped") == "malformed") | ~post_id.fill_null("").str.contains(_ONE_WORD)
    # Among a platform's ids, anything else is a slip.
    is_bad |= (is_a_platforms.mean() >= 0.5) & ~is_a_platforms & ~is_timed
    if len(bad := rows.filter(is_bad)):
        raise stream.error("is not an id or a post's link.", _NOTHING_ERASED, bad["line"][0])
    if (place := first_cut(workspace, rows["id"])) is not None:
        raise stream.error(f"has an id that {CUT}", _NOTHING_ERASED, rows["line"][place])
    has_posts = not (contents.header and contents.header.missing)
    if has_posts and not rows.select(is_issued(post_id).all()).item():
        ids = _exact(batches, contents, options)
    return ids.to_list()


def _exact(batches: list[pl.DataFrame], contents: Contents, options: ReadOptions) -> pl.Series:
    """A file of posts tells which post is meant by an id that no platform issued."""
    is_day_first = day_first_test(contents, options)
    read = (to_rows(raw_posts, options.timezone, is_day_first) for raw_posts in batches)
    rows = pl.concat(read, how="diagonal")
    exact = exact_ids(rows.with_columns(cleaned=cleaned_texts(rows)))
    return rows.select(pl.coalesce(pl.when(~is_issued(pl.col("id"))).then(exact), "id")).to_series()


def _starts_with_a_name(stream: Stream) -> bool:
    """Whether its first line is a timed or respelt id, which a table's reader takes for a title."""
    first = pl.Series([stream.head.strip().partition("\n")[0].strip()])
    is_timed = untimed(first)["second"].is_not_null().all() and "," not in first[0]
    return is_timed or not unwrapped(first).equals(first)


def _lines(stream: Stream) -> pl.DataFrame:
    lines = pl.DataFrame({"id": list(stream.lines())}, {"id": pl.String})
    absent = dict.fromkeys(("url", "author", "author_id", "dropped"), pl.lit(None, pl.String))
    ids = lines.with_columns(pl.col("id").str.strip_chars(), **absent)
    return ids.with_row_index("line", 1).filter(pl.col("id") != "")
