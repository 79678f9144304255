"""DuckDB views over the weeks' Parquet files.

The rows stay out of the database: a DuckDB file admits no reader beside a writer, and keeps
deleted bytes.
"""

import glob
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from typing import TYPE_CHECKING

from tagdrift.digests import digest
from tagdrift.errors import UsageError
from tagdrift.predictors.options import KNN_DAILY
from tagdrift.storage.atomic import draft, put_in_place, write_text
from tagdrift.storage.shelf import despite_swaps
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import CATALOG, Workspace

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
    CREATE VIEW post_hashtags AS SELECT id AS post_id, week, unnest(hashtags) AS hashtag FROM posts;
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
        views = _views(Survey(workspace))
        if catalog.exists() and note.exists() and note.read_text() == digest(views):
            return
        with draft(note.parent) as path:
            with _connect(str(path), views):
                pass
            put_in_place(path, catalog)
        write_text(note, digest(views))

    with workspace.lock("catalog"):
        despite_swaps(rebuild)


def query(workspace: Workspace, sql: str) -> Table:
    """The rows of one query over the views, built in memory from the latest manifests."""
    import duckdb

    def run() -> Table:
        with _connect(":memory:", _views(Survey(workspace))) as connection:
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


def _views(survey: Survey) -> str:
    files, scores = [], []
    for week in survey.started_weeks:
        if filtered := survey.filtered(week):
            files.append(glob.escape(str(survey.workspace.week(week).path(filtered, "posts"))))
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
    parquet = f"read_parquet([{', '.join(map(_literal, files))}], hive_partitioning = false)"
    return _VIEWS.format(posts=parquet if files else _NO_POSTS, scores=_literal(json.dumps(scores)))


def _literal(text: str) -> str:
    """A view cannot take parameters, so its texts are quoted."""
    return "'" + text.replace("'", "''") + "'"
