"""`tagdrift sql`."""

from typing import Annotated

import typer

from tagdrift.cli.arguments import AsJson, workspace_to_read
from tagdrift.cli.output import print_json, print_table


def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One DuckDB SELECT.")],
    as_json: AsJson = False,
) -> None:
    """Query the views posts, post_hashtags, hashtags and metrics."""
    from tagdrift.pipeline import views

    columns, rows = views.query(workspace_to_read(context), query)
    if as_json:
        for row in rows:
            print_json(dict(zip(columns, row, strict=True)))
    else:
        print_table(columns, rows)
