"""`tagdrift compare`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from tagdrift.cli.arguments import ENCODER_HELP, AsJson, Prompt, SomeWeeks, open_workspace
from tagdrift.cli.output import VERDICTS, command_line, print_json, print_table, printable
from tagdrift.methods.options import Ranker
from tagdrift.weeks import parse_weeks, span

if TYPE_CHECKING:
    from tagdrift.pipeline.compare import Comparison, Side


def compare(
    context: typer.Context,
    encoder: Annotated[str | None, typer.Option(metavar="MODEL", help=ENCODER_HELP)] = None,
    prompt: Prompt = None,
    ranker: Annotated[Ranker | None, typer.Option(help="How hashtags are ordered.")] = None,
    weeks: SomeWeeks = None,
    as_json: AsJson = False,
) -> None:
    """Score another encoder or ranker beside the served one."""
    from tagdrift.pipeline import compare as job
    from tagdrift.pipeline.configure import changes_for
    from tagdrift.service.building import as_a_run_if_up

    named, served = None if weeks is None else parse_weeks(weeks), open_workspace(context)
    candidate = served.with_settings(changes_for(served, encoder, ranker, prompt=prompt))
    found = as_a_run_if_up(served, "compare", lambda: job.compare(served, candidate, named))
    options = ["--encoder", found.candidate.encoder] if encoder else []
    options += [] if prompt is None else ["--prompt", prompt]
    switch = command_line(served.root, "run", *options, *(["--ranker", ranker] if ranker else []))
    if as_json:
        difference = {method: gap._asdict() for method, gap in found.difference.items()}
        print_json(asdict(found) | {"difference": difference, "switch": switch})
    else:
        _print(found)
        print("\nWhat is served has not changed. To switch:\n ", printable(switch))


def _print(found: "Comparison") -> None:
    served, candidate = _column(found.served), _column(found.candidate)
    weeks = span(found.weeks)
    print(f"{found.posts:,} posts of {weeks}, each week predicted from those before it.\n")
    print_table(["", "served", "candidate"], ([row, served[row], candidate[row]] for row in served))
    print()
    for method, gap in found.difference.items():
        value, low, high = (f"{100 * share:+.1f}" for share in gap)
        print(f"{method}: {VERDICTS[gap.sign]}, {value} points (95% interval {low} to {high}).")


def _column(side: "Side") -> dict[str, str]:
    encoded = side.posts_encoded_per_second
    return {
        "encoder": side.encoder,
        "ranker": side.ranker,
        **{f"{name} recall@5, %": f"{100 * mean:.1f}" for name, mean in side.recall_at_5.items()},
        "posts encoded a second": f"{encoded:,.0f}" if encoded else "",
        "posts ranked a second": f"{side.posts_ranked_per_second:,.0f}",
        "seconds to fit, each week": f"{side.fit_seconds:.1f}",
    }
