"""`tagdrift read`."""

import typer

from tagdrift.cli.arguments import AsJson, Paths, workspace_to_read
from tagdrift.cli.output import print_json, print_notice, print_table

_POSTS_SHOWN = 10
_TEXT_SHOWN = 60
_POST_COLUMNS = ["id", "created_at", "author", "text", "hashtags"]


def read(context: typer.Context, paths: Paths, as_json: AsJson = False) -> None:
    """Show what would be taken from files. Writes nothing."""
    from tagdrift.pipeline.intake.preview import kept_posts

    shown: list[tuple[object, ...]] = []
    for posts in kept_posts(paths, workspace_to_read(context, may_be_new=True)):
        if as_json:
            for post in posts[_POST_COLUMNS].iter_rows(named=True):
                print_json(post)
        else:
            first = posts[_POST_COLUMNS].head(_POSTS_SHOWN - len(shown))
            shown += [
                (post_id, f"{time:%F %R}", author, text[:_TEXT_SHOWN], " ".join(hashtags))
                for post_id, time, author, text, hashtags in first.iter_rows()
            ]
    if shown:
        print_table(_POST_COLUMNS, shown)
    if len(shown) == _POSTS_SHOWN:
        print_notice(f"These are the first {_POSTS_SHOWN}; --json prints all.")
