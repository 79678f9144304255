"""`tagdrift status`."""

import typer

from tagdrift.cli.arguments import AsJson, SomeWeeks, workspace_to_read
from tagdrift.cli.output import file_size, print_json, print_lines, print_notice
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.weeks import parse_weeks


def status(context: typer.Context, weeks: SomeWeeks = None, as_json: AsJson = False) -> None:
    """Show each week's state, scores and disk use."""
    from tagdrift.cli.week_table import print_weeks, warn_if_no_model
    from tagdrift.pipeline.intake.files import has_live_posts
    from tagdrift.pipeline.state import WorkspaceState
    from tagdrift.pipeline.status import bad_rows, week_statuses
    from tagdrift.posts.reasons import describe_drops

    named = None if weeks is None else parse_weeks(weeks)
    workspace = workspace_to_read(context)
    state = WorkspaceState(workspace)
    statuses = week_statuses(state, named)
    warn_if_no_model(workspace)
    if waiting := len(ledger_manifest(workspace).pending):
        print_notice(
            f"Erasures waiting for the next run: {waiting}. Their posts are counted, not served."
        )
    if has_live_posts(workspace):
        print_notice("Live posts are waiting for the next run. They are served, not counted.")
    if as_json:
        print_json(*statuses)
        return
    print_weeks(statuses)
    if bad := bad_rows(state):
        print(f"Rows of no week: {describe_drops(bad)}. `sources list` says whose they are.")
    size = file_size(sum(week.bytes for week in statuses))
    print_lines(f"These weeks take {size} in {workspace.root}.")
    print_lines(f"The encoder is {workspace.settings.encoder.model}.")
