"""The SQL views over a workspace's posts and scores."""

import glob
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from tagdrift.methods.registry import METHODS
from tagdrift.pipeline.excluded import excluded_rows
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage import catalog
from tagdrift.storage.catalog import Table
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.limits import MOST_TOGETHER
from tagdrift.weeks import Week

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
    CREATE VIEW hashtag_pairs AS
        SELECT week, hashtag, other, count(*) AS posts,
            count(DISTINCT author) + count(*) FILTER (author IS NULL) AS authors
        FROM (
            SELECT week, author, hashtag, unnest(hashtags) AS other FROM (
                SELECT week, coalesce(author_id, lower(author)) AS author, hashtags,
                    unnest(hashtags) AS hashtag
                FROM posts WHERE len(hashtags) <= {most_together}
            )
        ) WHERE hashtag < other GROUP BY week, hashtag, other;
    CREATE VIEW metrics AS SELECT unnest(score) FROM (
        SELECT unnest(from_json({scores}, '[{{"week": "TEXT", "method": "TEXT", "encoder": "TEXT",
            "setting": "TEXT", "metric": "TEXT", "value": "DOUBLE"}}]')) AS score
    );
"""


@retry_on_swap
def refresh_catalog(workspace: Workspace) -> None:
    with workspace.lock("catalog"):
        state = WorkspaceState(workspace)
        files = [
            workspace.week(week).location(filtered, "posts")
            for week in state.started_weeks
            if (filtered := FILTER.result(state, week))
        ]
        catalog.save(workspace, _views(state, files))


@retry_on_swap
def query(workspace: Workspace, sql: str) -> Table:
    """The rows of one query over the views, built in memory from the latest manifests."""
    return catalog.select(current_views(workspace), sql)


def current_views(workspace: Workspace) -> str:
    """For work that is retried on a swap."""
    state, files = WorkspaceState(workspace), _checked_posts(workspace)
    excluded = {week: rows for week in files if (rows := excluded_rows(state, week))}
    return _views(state, files.values(), excluded)


def _checked_posts(workspace: Workspace) -> dict[Week, Path]:
    stores = {week: workspace.week(week) for week in workspace.weeks()}
    return {
        week: store.path(filtered, "posts")
        for week, store in stores.items()
        if (filtered := store.read(FILTER.name, Manifest))
    }


def _views(
    state: WorkspaceState, posts: Iterable[Path], excluded: Mapping[Week, list[int]] | None = None
) -> str:
    scores = [
        {
            "week": week,
            "method": method,
            "encoder": scored.encoder,
            "setting": METHODS[method].setting,
            "metric": metric,
            "value": value,
        }
        for week in state.started_weeks
        for method, scored in scores_of(state, week).items()
        for metric, value in scored.metrics.items()
    ]
    files = ", ".join(_literal(glob.escape(str(path))) for path in posts)
    table = f"read_parquet([{files}], hive_partitioning = false)" if files else _NO_POSTS
    if excluded:
        rows = (
            f"week = '{week}' AND file_row_number IN (SELECT unnest({places}))"
            for week, places in excluded.items()
        )
        table += f" WHERE NOT ({' OR '.join(rows)})"
    return _VIEWS.format(
        posts=table, scores=_literal(json.dumps(scores)), most_together=MOST_TOGETHER
    )


def _literal(text: str) -> str:
    """A view cannot take parameters, so its texts are quoted."""
    return "'" + text.replace("'", "''") + "'"
