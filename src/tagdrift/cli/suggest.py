"""`tagdrift suggest`."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated

import typer

from tagdrift.cli.arguments import AsJson, workspace_to_read
from tagdrift.cli.output import print_json, print_notice, printable
from tagdrift.errors import UsageError
from tagdrift.serving.suggestions import Explained, Suggestion

_TEXTS_AT_ONCE = 4_096
_EVIDENCE_SHOWN, _CHARACTERS_SHOWN = 5, 100


def suggest(
    context: typer.Context,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="A post's text.")] = None,
    file: Annotated[
        typer.FileText | None,
        typer.Option(encoding="utf-8-sig", metavar="PATH", help="A text a line; - is stdin."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many hashtags.")] = 5,
    author: Annotated[str | None, typer.Option(help="Who is posting.")] = None,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="When it will appear, as 2021-11-25 or 2021-11-25T09:30."
        ),
    ] = None,
    min_score: Annotated[
        float, typer.Option(min=0, max=1, help="Leave out hashtags that score less.")
    ] = 0,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show the evidence and the nearest posts.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Suggest hashtags from the latest weeks."""
    from tagdrift.pipeline.served_window import served_window
    from tagdrift.serving.moments import moment_of

    if (text is None) == (file is None):
        raise UsageError(
            "`suggest` takes either a text or --file.", 'Try: suggest "A post\'s text"'
        )
    workspace = workspace_to_read(context)
    moment = None if at is None else moment_of(at)
    served_window(workspace)  # with nothing built, say so before the seconds that torch takes

    from tagdrift.serving.suggester import Suggester

    suggester = Suggester(workspace.root)
    texts = iter([text]) if text is not None else _lines(file)
    while batch := list(islice(texts, _TEXTS_AT_ONCE)):
        authors = [author] * len(batch)
        found = suggester.suggest(
            batch, top, authors, min_score=min_score, explain=explain, at=moment
        )
        for line, suggestions in zip(batch, found, strict=True):
            if as_json:
                print_json({"suggestions": suggestions})
            elif file and not explain:
                print(*(printable(f"#{found.hashtag}") for found in suggestions))
            elif file:
                print(printable(line.strip()), *_described(suggestions), "", sep="\n")
            elif suggestions:
                print(*_described(suggestions), sep="\n")
            elif min_score and suggester.suggest(batch, 1, authors)[0]:
                print_notice(f"No hashtag scores {min_score:g} or more.")
            else:
                raise UsageError(
                    "There is nothing to suggest for that text.",
                    "It needs words besides its hashtags and links.",
                )


def _described(suggestions: list[Suggestion]) -> Iterator[str]:
    for found in suggestions:
        yield printable(f"{found.score:.2f}  #{found.hashtag}")
        if isinstance(found, Explained):
            largest = islice(found.evidence.items(), _EVIDENCE_SHOWN)
            yield "      " + ", ".join(f"{name} {weight:+.2f}" for name, weight in largest)
            for post in found.posts or ():
                about = f"{post.similarity:.2f}  {post.created_at:%Y-%m-%d}  {post.author or '-'}"
                yield printable(f"      {about}  {post.text[:_CHARACTERS_SHOWN]}")


def _lines(file: typer.FileText | None) -> Iterator[str]:
    try:
        yield from file or ()
    except UnicodeDecodeError:
        raise UsageError("The file of texts is not UTF-8.", "Save it again as UTF-8.") from None
