"""`tagdrift lookups`."""

from dataclasses import astuple
from typing import Annotated

import typer

from tagdrift.cli.arguments import AsJson, SomeWeeks, workspace_to_read
from tagdrift.cli.output import print_json, print_table, printable
from tagdrift.platforms.answers import Outcome
from tagdrift.weeks import parse_weeks


def lookups(
    context: typer.Context,
    weeks: SomeWeeks = None,
    outcome: Annotated[
        list[Outcome] | None, typer.Option(help="List the ids that have it. Repeatable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what became of the ids in lists, and what was spent."""
    from tagdrift.pipeline.intake.id_lists.rows import count_outcomes, outcomes_by_group
    from tagdrift.platforms.budget import Budget, dollars

    workspace = workspace_to_read(context)
    groups = outcomes_by_group(workspace, None if weeks is None else parse_weeks(weeks))
    if outcome:
        for _, ids in groups:
            listed = ids.filter(ids["outcome"].is_in(list(map(str, outcome))))
            for row in listed.iter_rows(named=True):
                print_json(row) if as_json else print(printable(row["id"]))
        return
    counts = [count_outcomes(*group) for group in groups]
    if as_json:
        print_json(*counts)
        return
    totals = [sum(getattr(count, name) for count in counts) for name in Outcome]
    print_table(["platform", "week", *Outcome], [*map(astuple, counts), ["all", "", *totals]])
    budget = Budget(workspace)
    print(f"Spent on X: at most {dollars(budget.spent)}. The ceiling is {dollars(budget.ceiling)}.")
