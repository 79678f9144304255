"""Commands that only look."""

import sys
from typing import Annotated

import typer

from tagdrift.cli.arguments import (
    AsJson,
    SomeWeeks,
    unchecked_workspace,
    workspace_to_read,
)
from tagdrift.cli.output import file_size, print_json, print_table, printable
from tagdrift.weeks import parse_weeks

commands = typer.Typer()

_POSTS_SHOWN = 10
_TEXT_SHOWN = 60
_POST_COLUMNS = ["id", "created_at", "author", "text", "hashtags"]


@commands.command()
def status(context: typer.Context, weeks: SomeWeeks = None, as_json: AsJson = False) -> None:
    """Show each week's state, scores and disk use."""
    from tagdrift.cli.week_table import print_weeks, warn_if_no_model
    from tagdrift.jobs.status import bad_rows, week_statuses
    from tagdrift.posts.tally import describe_drops
    from tagdrift.storage.survey import Survey

    named = None if weeks is None else parse_weeks(weeks)
    workspace = workspace_to_read(context)
    survey = Survey(workspace)
    statuses = week_statuses(survey, named)
    warn_if_no_model(workspace)
    if waiting := len(workspace.entries().pending):
        print(
            f"Erasures waiting for the next run: {waiting}. Their posts are counted, not served.",
            file=sys.stderr,
        )
    if as_json:
        for each in statuses:
            print_json(each)
        return
    print_weeks(statuses)
    if bad := bad_rows(survey):
        print(f"Rows of no week: {describe_drops(bad)}. `sources list` says whose they are.")
    size = file_size(sum(each.bytes for each in statuses))
    print(printable(f"These weeks take {size} in {workspace.root}."))
    print(printable(f"The encoder is {workspace.settings.encoder.model}."))


@commands.command()
def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="One DuckDB SELECT.")],
    as_json: AsJson = False,
) -> None:
    """Query the views posts, post_hashtags, hashtags and metrics."""
    from tagdrift.storage import catalog

    columns, rows = catalog.query(workspace_to_read(context), query)
    if as_json:
        for row in rows:
            print_json(dict(zip(columns, row, strict=True)))
    else:
        print_table(columns, rows)


@commands.command()
def read(
    context: typer.Context,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders or globs.")],
    as_json: AsJson = False,
) -> None:
    """Show what would be taken from files. Writes nothing."""
    from tagdrift.jobs.preview import kept_posts

    shown: list[tuple[object, ...]] = []
    for posts in kept_posts(paths, workspace_to_read(context, may_be_new=True)):
        if as_json:
            for post in posts[_POST_COLUMNS].iter_rows(named=True):
                print_json(post)
        else:
            shown += [
                (post_id, f"{time:%F %R}", author, text[:_TEXT_SHOWN], " ".join(hashtags))
                for post_id, time, author, text, hashtags in posts[_POST_COLUMNS]
                .head(_POSTS_SHOWN - len(shown))
                .iter_rows()
            ]
    if shown:
        print_table(_POST_COLUMNS, shown)
    if len(shown) == _POSTS_SHOWN:
        print(f"These are the first {_POSTS_SHOWN}; --json prints all.", file=sys.stderr)


@commands.command()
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
        for finding in findings:
            print_json(finding)
    else:
        rows = [(each.check, "ok" if each.ok else "PROBLEM", each.detail) for each in findings]
        print_table(["check", "result", "detail"], rows)
    if not all(finding.ok for finding in findings):
        raise typer.Exit(1)
