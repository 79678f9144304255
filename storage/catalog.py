"""DuckDB views over the weeks' Parquet files.

The rows stay out of the database: a DuckDB file admits no reader beside a writer, and keeps
deleted bytes.
"""

import glob
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from tagdrift.digests import digest
from tagdrift.errors import UsageError
from tagdrift.predictors.options import KNN_DAILY
from tagdrift.stages import Stage
from tagdrift.storage.atomic import draft, put_in_place, write_text
from tagdrift.storage.checksums import stamp
from tagdrift.storage.manifests import FILTER, Manifest
from tagdrift.storage.shelf import despite_swaps
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import CATALOG, Workspace
from tagdrift.weeks import Week

if TYPE_CHECKING:
    import duckdb

Table = tuple[list[str], list[tuple[object, ...]]]  # column names, and rows

WEEKLY_SETTING = "Tw/A"  # the paper's name for scoring each week from the weeks just before it
DAILY_SETTING = "daily"

_NO_POSTS = """(
    SELECT NULL::TEXT id, NULL::TEXT "week", NULL::TIMESTAMPTZ created_at, NULL::TEXT author,
        NULL::TEXT author_id, NULL::TEXT "text", NULL::TEXT[] hashtags WHERE false
)"""
_VIEWS = """
    CREATE VIEW posts AS
        SELECT id, week, created_at, author, text, author_id, hashtags FROM {posts};
    CREATE VIEW post_hashtags AS
        SELECT id AS post_id, week, unnest(hashtags) AS hashtag, created_at FROM posts;
    CREATE VIEW hashtags AS
        SELECT week, hashtag, count(*) AS posts,
            row_number() OVER (PARTITION BY week ORDER BY count(*) DESC, hashtag) AS rank
        FROM post_hashtags GROUP BY week, hashtag;
    CREATE VIEW metrics AS SELECT unnest(score) FROM (
        SELECT unnest(from_json({scores}, '[{{"week": "TEXT", "method": "TEXT", "encoder": "TEXT",
            "setting": "TEXT", "metric": "TEXT", "value": "DOUBLE"}}]')) AS score
    );
"""


def refresh_catalog(workspace: Workspace) -> None:
    """Rebuilds catalog.duckdb if it is behind. Whoever has it open keeps the old one."""
    note, catalog = workspace.state("catalog.digest"), workspace.root / CATALOG

    def rebuild() -> None:
        survey = Survey(workspace)
        files = [
            workspace.week(week).location(filtered, "posts")
            for week in survey.started_weeks
            if (filtered := survey.filtered(week))
        ]
        views = _views(survey, files)
        if note.exists() and note.read_bytes() == digest(views, stamp(catalog)).encode():
            return
        with draft(note.parent) as path:
            with _connect(str(path), views):
                pass
            put_in_place(path, catalog)
        write_text(note, digest(views, stamp(catalog)))

    with workspace.lock("catalog"):
        despite_swaps(rebuild)


def query(workspace: Workspace, sql: str) -> Table:
    """The rows of one query over the views, built in memory from the latest manifests."""
    import duckdb

    def run() -> Table:
        survey, files = Survey(workspace), _checked_posts(workspace)
        views = _views(survey, files.values(), _barred_rows(survey, files))
        with _connect(":memory:", views) as connection:
            statements = connection.extract_statements(sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise UsageError("`sql` takes one query, and changes nothing.", "Write a SELECT.")
            result = connection.execute(sql)
            return _distinct(column[0] for column in result.description), result.fetchall()

    try:
        return despite_swaps(run)
    except RuntimeError as error:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    except duckdb.Error as error:
        raise UsageError(
            str(error).partition("\n")[0],
            "The views are posts, post_hashtags, hashtags and metrics; try `DESCRIBE posts`.",
        ) from None


def _checked_posts(workspace: Workspace) -> dict[Week, Path]:
    shelves = {week: workspace.week(week) for week in workspace.weeks()}
    return {
        week: shelf.path(filtered, "posts")
        for week, shelf in shelves.items()
        if (filtered := shelf.read(FILTER, Manifest))
    }


def _barred_rows(survey: Survey, files: Mapping[Week, Path]) -> dict[Week, list[int]]:
    """The posts that the ledger names, and that are not yet out of their weeks' files."""
    entries = survey.workspace.entries()
    behind = [
        week
        for week in files
        if entries.pending or (week in entries.hidden_weeks and survey.is_stale(week, Stage.FILTER))
    ]
    if not behind:
        return {}
    import polars as pl

    from tagdrift.storage.ledger import read_ledger

    barred = read_ledger(survey.workspace).barred
    found = {week: barred.name(pl.read_parquet(files[week].read_bytes())) for week in behind}
    return {week: rows.arg_true().to_list() for week, rows in found.items() if rows.any()}


def _distinct(names: Iterable[str]) -> list[str]:
    """A join may give two columns one name, and JSON would keep only one of them."""
    distinct: list[str] = []
    for name in names:
        tries = chain([name], (f"{name}_{number}" for number in count(1)))
        distinct.append(next(each for each in tries if each not in distinct))
    return distinct


@contextmanager
def _connect(database: str, views: str) -> Iterator["duckdb.DuckDBPyConnection"]:
    import duckdb

    with duckdb.connect(database, config={"autoinstall_known_extensions": False}) as connection:
        try:
            connection.execute(f"SET TimeZone = 'UTC'; {views}")
            yield connection
        except duckdb.IOException as error:
            if "-W" in str(error) and "No files found" in str(error):
                raise FileNotFoundError(str(error)) from None  # a week was swapped meanwhile
            raise


def _views(
    survey: Survey, posts: Iterable[Path], barred: Mapping[Week, list[int]] | None = None
) -> str:
    scores = []
    for week in survey.started_weeks:
        scores += [
            {
                "week": week,
                "method": method,
                "encoder": scored.encoder,
                "setting": DAILY_SETTING if method == KNN_DAILY else WEEKLY_SETTING,
                "metric": metric,
                "value": value,
            }
            for method, scored in survey.scores(week).items()
            for metric, value in scored.metrics.items()
        ]
    files = ", ".join(_literal(glob.escape(str(path))) for path in posts)
    table = f"read_parquet([{files}], hive_partitioning = false)" if files else _NO_POSTS
    if barred:
        rows = (
            f"week = '{week}' AND file_row_number IN (SELECT unnest({places}))"
            for week, places in barred.items()
        )
        table += f" WHERE NOT ({' OR '.join(rows)})"
    return _VIEWS.format(posts=table, scores=_literal(json.dumps(scores)))


def _literal(text: str) -> str:
    """A view cannot take parameters, so its texts are quoted."""
    return "'" + text.replace("'", "''") + "'"
