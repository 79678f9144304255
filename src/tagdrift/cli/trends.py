"""`tagdrift trends`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagdrift.cli.arguments import AsJson, SomeWeeks, workspace_to_read
from tagdrift.cli.output import print_json, print_lines, print_notice, print_table, printable
from tagdrift.cli.reports import Out, check_out, deliver
from tagdrift.storage.store import retry_on_swap
from tagdrift.trends.limits import By

if TYPE_CHECKING:
    import polars as pl

    from tagdrift.pipeline.trends import WorkspaceTrends


def trends(
    context: typer.Context,
    hashtags: Annotated[
        list[str] | None,
        typer.Argument(metavar="[HASHTAG]...", help="Give their own histories. The # is optional."),
    ] = None,
    weeks: SomeWeeks = None,
    by: Annotated[By, typer.Option(help="The length of a period.")] = "week",
    top: Annotated[
        int, typer.Option(min=1, help="How many of a period's rises to print. --json prints all.")
    ] = 10,
    out: Out = None,
    graphml: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the network of hashtags that are used together."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the hashtags that are rising, falling, new, gone, back or moved in meaning."""
    from tagdrift.pipeline.trends import WorkspaceTrends
    from tagdrift.reports.files import require_exportable_file
    from tagdrift.storage.atomic import write_text
    from tagdrift.trends.kinds import COLUMNS

    workspace = workspace_to_read(context)
    check_out(workspace, out)
    if graphml := graphml and graphml.expanduser():
        require_exportable_file(workspace, graphml)

    @retry_on_swap
    def find_and_show() -> None:
        found = WorkspaceTrends(workspace, weeks, by)
        rows = found.histories(hashtags) if hashtags else found.rows
        report = found.report(hashtags or ()) if out or not as_json else None
        page = report and (out or found.store(report))
        if graphml:
            write_text(graphml, found.graphml())
        # Nothing is read from here on, so nothing is printed twice.
        if as_json:
            print_json(*rows.select(COLUMNS).iter_rows(named=True))
        elif hashtags:
            _print_rows(rows)
        else:
            _print_leaders(found, top)
        if found.is_without_past and not hashtags:
            print_notice(f"There is only one {by} of posts, and a trend needs an earlier one.")
        if graphml:
            print("The network:", printable(graphml), file=sys.stderr if as_json else sys.stdout)
        if report and page:
            deliver(report, page, out, as_json)

    find_and_show()


def _print_leaders(found: "WorkspaceTrends", top: int) -> None:
    import polars as pl

    from tagdrift.trends.kinds import IS_DOWN, IS_UP

    # Most of what falls has just risen, so fewer of those are shown.
    most = pl.when(IS_UP).then(top).otherwise(-(-top // 3))
    shown = found.rows.filter(pl.int_range(pl.len()).over("period", IS_UP, IS_DOWN) < most)
    if shown.height:
        _print_rows(shown)
    elif not found.is_without_past:
        print("No hashtag departs from its own past by more than chance explains.")
    if shown.height < found.rows.height:
        print(f"These are {shown.height:,} of {found.rows.height:,}. --top or --json gives more.")
    for earlier, later, period, *_ in found.successions.head(top).sort("period").rows():
        print_lines(f"About {period}, {later} took over the subject of {earlier}.")


def _print_rows(rows: "pl.DataFrame") -> None:
    header = "period", "kind", "hashtag", "posts", "authors", "expected", "score"
    print_table(header, ([*row[:3], *map(_number, row[3:])] for row in rows[header].rows()))
    print()


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"
