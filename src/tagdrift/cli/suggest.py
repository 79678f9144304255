"""`tagdrift suggest`."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tagdrift.cli.arguments import AsJson, workspace_to_read
from tagdrift.cli.output import print_json, print_lines, print_notice
from tagdrift.errors import UsageError
from tagdrift.posts.rules import HashtagRule, with_sign
from tagdrift.serving.suggestions import Explained, Suggestion

if TYPE_CHECKING:
    from tagdrift.storage.workspace import Workspace

_EVIDENCE_SHOWN, _CHARACTERS_SHOWN = 5, 100


def _hashtags(help: str) -> Any:
    return typer.Option(metavar="HASHTAGS", help=f"{help} Separate them by commas.")


def suggest(
    context: typer.Context,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="A post's text.")] = None,
    file: Annotated[
        typer.FileText | None,
        typer.Option(
            encoding="utf-8-sig",
            metavar="PATH",
            help="A table in Parquet, CSV or JSON lines, or a text a line; - is stdin.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            dir_okay=False,
            metavar="PATH",
            help="Write the table with its hashtags to this .parquet, .csv, .tsv or .jsonl file.",
        ),
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="The most hashtags to give.")] = 5,
    author: Annotated[str | None, typer.Option(help="Who is posting.")] = None,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="When it will appear, as 2021-11-25 or 2021-11-25T09:30."
        ),
    ] = None,
    prefix: Annotated[
        str | None, typer.Option(metavar="LETTERS", help="Complete a hashtag that starts so.")
    ] = None,
    exclude: Annotated[list[str] | None, _hashtags("Never offer these; * is a wildcard.")] = None,
    favour: Annotated[list[str] | None, _hashtags("Move these up, also new ones.")] = None,
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Give all that score this much, and not only what fits."),
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show the evidence and the nearest posts.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Suggest or complete hashtags, for a text or for a whole table."""
    from tagdrift.serving.arguments import requests_of

    if (text is not None and file) or (text is None and not file and prefix is None):
        raise UsageError(
            "`suggest` takes either a text or --file.", 'Try: suggest "A post\'s text"'
        )
    if out and (not file or explain or as_json):
        cause = "--out goes with --file, and without --explain or --json."
        raise UsageError(cause, "Try: suggest --file posts.csv --out tagged.csv")
    options: dict[str, Any] = {
        "top": top,
        "authors": author,
        "at": at,
        "prefixes": prefix,
        "exclude": _listed(exclude),
        "favour": _listed(favour),
        "min_score": min_score,
        "explain": explain,
    }
    # A mistake in an option is named before the seconds that loading the encoder takes.
    workspace = workspace_to_read(context)
    requests_of([text], **options)
    if file:
        _suggest_for_file(workspace, file, out, options, as_json)
    else:
        _suggest_for_text(workspace, text or "", options, as_json)


def _listed(given: list[str] | None) -> list[str]:
    return [hashtag for several in given or () for hashtag in several.strip(", ").split(",")]


def _suggest_for_text(
    workspace: "Workspace", text: str, options: dict[str, Any], as_json: bool
) -> None:
    from tagdrift.serving.suggester import Suggester

    suggester = Suggester(workspace.root)
    (found,) = suggester.suggest([text], **options)
    if as_json:
        print_json({"suggestions": found})
    elif found:
        in_full = options["explain"] or options["prefixes"] is not None
        print_lines(*_described(found, suggester.hashtag_rule, in_full))
    elif options["min_score"]:
        print_notice(f"No hashtag scores {options['min_score']:g} or more.")
    elif options["prefixes"] is not None:
        print_notice("No known hashtag matches that start.")
    elif options["min_score"] is None and any(suggester.suggest([text], min_score=0)):
        print_notice("No hashtag fits that text. --min-score 0 shows the best guesses.")
    elif options["exclude"]:
        print_notice("No hashtag is left for that text.")
    else:
        raise UsageError(
            "There is nothing to suggest for that text.",
            "It needs words besides its hashtags and links.",
        )


def _suggest_for_file(
    workspace: "Workspace",
    file: typer.FileText,
    out: Path | None,
    options: dict[str, Any],
    as_json: bool,
) -> None:
    from tagdrift.progress import progress_bar
    from tagdrift.serving.suggester import Suggester
    from tagdrift.serving.tables.files import open_table, writing
    from tagdrift.serving.tables.posts import with_posts
    from tagdrift.serving.tables.table import added_columns

    table = open_table(file, workspace.settings.read)
    batches = with_posts(table, workspace.settings.read)
    total = tagged = 0
    with writing(out, table) if out else nullcontext() as write:
        suggester = Suggester(workspace.root)
        with progress_bar("Tagging", table.length, "rows") as bar:
            for rows, posts in batches:
                own: dict[str, Any] = {
                    name: options[name] or posts[name] for name in ("authors", "at")
                }
                found = suggester.suggest(posts["texts"], **options | own)
                if write:
                    write(rows, added_columns(found))
                else:
                    bar.clear()
                    texts, rule = posts["texts"].fill_null(""), suggester.hashtag_rule
                    _print_each(texts, found, rule, as_json, options["explain"])
                bar.update(len(found))
                total, tagged = total + len(found), tagged + sum(map(bool, found))
    if out:
        print_notice(f"Wrote {total:,} rows to {out}; {tagged:,} of them got a hashtag.")


def _print_each(
    texts: Iterable[str],
    found: list[list[Suggestion]],
    rule: HashtagRule,
    as_json: bool,
    explain: bool,
) -> None:
    for text, suggestions in zip(texts, found, strict=True):
        if as_json:
            print_json({"suggestions": suggestions})
        elif explain:
            print_lines(text.strip(), *_described(suggestions, rule, in_full=True), "")
        else:
            between = ", " if rule == "labels" else " "
            print_lines(between.join(with_sign(one.hashtag, rule) for one in suggestions))


def _described(suggestions: list[Suggestion], rule: HashtagRule, in_full: bool) -> Iterator[str]:
    names = [with_sign(found.hashtag, rule) for found in suggestions]
    width = max(map(len, names), default=0)
    for name, found in zip(names, suggestions, strict=True):
        authors = f"{found.authors:,} recent author{'' if found.authors == 1 else 's'}"
        about = f"  {authors:>18}  {found.reason}" if in_full else ""
        yield f"{found.score:.2f}  {name:{width}}{about}".rstrip()
        if isinstance(found, Explained):
            largest = islice(found.evidence.items(), _EVIDENCE_SHOWN)
            yield "      " + ", ".join(f"{name} {weight:+.2f}" for name, weight in largest)
            for post in found.posts or ():
                about = f"{post.similarity:.2f}  {post.created_at:%Y-%m-%d}  {post.author or '-'}"
                yield f"      {about}  {post.text[:_CHARACTERS_SHOWN]}"
