"""`tagdrift compliance`."""

from typing import Annotated

import typer

from tagdrift.cli.arguments import AsJson, open_workspace
from tagdrift.cli.output import print_json, print_table

_COLUMNS = ("origin", "checked", "unanswered", "erased", "hidden", "restored", "request")


def compliance(
    context: typer.Context,
    max_share: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, metavar="SHARE", help="The most that this run may erase or hide, 0 to 1."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Erase posts that their platforms have deleted, and hide those that they hide."""
    from tagdrift.service.runtime import prefect_for

    workspace = open_workspace(context)
    with prefect_for(workspace):
        from tagdrift.flows.compliance import compliance as compliance_flow

        reports = compliance_flow(max_share)
    rows = [{name: getattr(report, name) for name in _COLUMNS} for report in reports]
    if as_json:
        print_json(*rows)
        return
    print_table(_COLUMNS, [list(row.values()) for row in rows])
    if not workspace.settings.compliance.platforms:
        print("No platform was asked. Name some as `platforms` under [compliance].")
