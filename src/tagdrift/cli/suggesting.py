"""The `suggest` command."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated

import typer

from tagdrift.cli.arguments import AsJson, open_workspace
from tagdrift.cli.output import print_json, printable
from tagdrift.errors import UsageError

commands = typer.Typer()

_TEXTS_AT_ONCE = 4_096


@commands.command()
def suggest(
    context: typer.Context,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="A post's text.")] = None,
    file: Annotated[
        typer.FileText | None,
        typer.Option(encoding="utf-8-sig", metavar="PATH", help="A text a line; - is stdin."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many hashtags.")] = 5,
    author: Annotated[str | None, typer.Option(help="Who is posting.")] = None,
    as_json: AsJson = False,
) -> None:
    """Suggest hashtags from the latest weeks."""
    from tagdrift.suggester.window import served_window

    if (text is None) == (file is None):
        raise UsageError(
            "`suggest` takes either a text or --file.", 'Try: suggest "A post\'s text"'
        )
    workspace = open_workspace(context)
    served_window(workspace)  # with nothing built, say so before the seconds that torch takes

    from tagdrift.suggester.suggester import Suggester

    suggester = Suggester(workspace.root)
    texts = iter([text]) if text is not None else _lines(file)
    while batch := list(islice(texts, _TEXTS_AT_ONCE)):
        for suggestions in suggester.suggest(batch, top, [author] * len(batch)):
            if as_json:
                print_json({"suggestions": suggestions})
            elif file:
                print(*(printable(f"#{each.hashtag}") for each in suggestions))
            elif suggestions:
                for each in suggestions:
                    print(f"{each.score:.2f}", printable(f"#{each.hashtag}"), sep="  ")
            else:
                raise UsageError(
                    "There is nothing to suggest for that text.",
                    "It needs words besides its hashtags and links.",
                )


def _lines(file: typer.FileText | None) -> Iterator[str]:
    try:
        yield from file or ()
    except UnicodeDecodeError:
        raise UsageError("The file of texts is not UTF-8.", "Save it again as UTF-8.") from None
