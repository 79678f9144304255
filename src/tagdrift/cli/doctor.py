"""`tagdrift doctor`."""

from typing import Annotated

import typer

from tagdrift.cli.arguments import AsJson, unchecked_workspace
from tagdrift.cli.output import print_json, print_table


def doctor(
    context: typer.Context,
    verify: Annotated[
        bool, typer.Option("--verify", help="Read every stored file, and not only changed ones.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check versions, GPU, disk, stored files, model and servers."""
    from tagdrift.service.doctor import examine

    findings = list(examine(unchecked_workspace(context), verify))
    if as_json:
        print_json(*findings)
    else:
        rows = [(found.check, "ok" if found.ok else "PROBLEM", found.detail) for found in findings]
        print_table(["check", "result", "detail"], rows)
    if not all(finding.ok for finding in findings):
        raise typer.Exit(1)
