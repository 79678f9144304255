"""`tagdrift sql`."""

from pathlib import Path
from typing import Annotated

import typer

from tagdrift.cli.arguments import AsJson, workspace_to_read
from tagdrift.cli.output import print_json, print_table
from tagdrift.errors import UsageError


def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One DuckDB SELECT.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rows to a .csv or .parquet file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Query the views posts, post_hashtags, hashtags, hashtag_pairs and metrics."""
    if out and as_json:
        raise UsageError("--out writes the rows, and --json prints them.", "Give one of them.")
    if out:
        from tagdrift.pipeline.queries import save_query

        save_query(workspace_to_read(context), query, out.expanduser())
        return
    from tagdrift.pipeline import views

    columns, rows = views.query(workspace_to_read(context), query)
    if as_json:
        for row in rows:
            print_json(dict(zip(columns, row, strict=True)))
    else:
        print_table(columns, rows)
