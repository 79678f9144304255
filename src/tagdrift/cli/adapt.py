"""`tagdrift adapt`."""

from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagdrift.cli.arguments import (
    PERIOD_HELP,
    AsJson,
    Model,
    model_named,
    open_workspace,
    periods_named,
)
from tagdrift.cli.output import VERDICTS, command_line, print_json, print_table, printable
from tagdrift.errors import UsageError
from tagdrift.research.adaptation.options import Method, Perturbation, Templates, Tuples

if TYPE_CHECKING:
    from tagdrift.evaluation.estimates import Gain
    from tagdrift.research.adaptation.plan import AdaptRequest
    from tagdrift.research.adaptation.run import AdaptedModel, Survival
    from tagdrift.storage.workspace import Workspace
    from tagdrift.tasks.adapt import Adaptation


_SHOWN = 10
_COLUMNS = "texts", "before", "after", "change (95% interval)"


def adapt(
    context: typer.Context,
    earlier: Annotated[str, typer.Argument(metavar="EARLIER", help=PERIOD_HELP)],
    later: Annotated[str, typer.Argument(metavar="LATER", help="The period to adapt to.")],
    method: Annotated[Method | None, typer.Option(help="Default: finetune.")] = None,
    model: Model = None,
    steps: Annotated[int | None, typer.Option(help="Of training. Default: 300.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="Default: by the method.")] = None,
    documents: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Which lines of the files belong together.")
    ] = None,
    tuples: Annotated[Tuples | None, typer.Option(help="For prompts. Default: diversity.")] = None,
    templates: Annotated[
        Templates | None, typer.Option(help="For prompts. Default: manual.")
    ] = None,
    labels: Annotated[
        tuple[str, str] | None,
        typer.Option(
            metavar="T1 T2", help="For prompts: what to call the periods, as in 2017 2021."
        ),
    ] = None,
    words: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="For on-demand. Default: those that `change` flags."),
    ] = None,
    robustness: Annotated[
        bool,
        typer.Option(
            "--robustness", help="For prompts: adapt twice more, with words reordered and deleted."
        ),
    ] = False,
    with_time_masking: Annotated[
        bool, typer.Option("--with-time-masking", help="For temporal-attention: use both.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Adapt a masked language model to a later period."""
    from tagdrift.pipeline.configure import provisional_workspace
    from tagdrift.research.adaptation.plan import AdaptRequest
    from tagdrift.research.corpora import listed_words

    workspace = open_workspace(context, may_be_new=True)
    workspace = workspace.overriding(
        "adapt",
        method=method,
        model=model_named(workspace, model),
        steps=steps,
        learning_rate=learning_rate,
        tuples=tuples,
        templates=templates,
        labels=labels,
        with_time_masking=with_time_masking or None,
    )
    if with_time_masking and workspace.settings.adapt.method != "temporal-attention":
        raise UsageError(
            "--with-time-masking is for --method temporal-attention.", "Give both, or neither."
        )
    flagged = listed_words(words, workspace.settings.read.encoding)
    request = AdaptRequest(earlier, later, documents, flagged)
    with provisional_workspace(workspace):
        adapted, repeats = _as_a_run(workspace, request, robustness)
    if as_json:
        print_json(_summary(adapted, repeats))
    else:
        _explain(adapted)
        _print_scores(adapted)
        if repeats:
            _print_repeats(repeats)
        print("\nThe model:", printable(adapted.folder))
        encoder = workspace.portable(adapted.folder)
        compare = command_line(workspace.root, "compare", "--encoder", encoder)
        print("To see whether it suggests better hashtags:\n ", printable(compare))


def _as_a_run(workspace: "Workspace", request: "AdaptRequest", robustness: bool) -> "Adaptation":
    from tagdrift.service.runtime import prefect_for

    with prefect_for(workspace):
        from tagdrift.flows.adapt import adapt_for_command

        periods = periods_named(request.earlier, request.later)
        return adapt_for_command(workspace, periods, request, robustness)


def _summary(adapted: "AdaptedModel", repeats: dict[Perturbation, "Survival"]) -> dict[str, object]:
    manifest = adapted.manifest
    survivals = {how: _fields(gain) | {"survives": share} for how, (gain, share) in repeats.items()}
    return {
        "model": adapted.folder,
        "method": manifest.method,
        "perplexity": {name: _fields(gain) for name, gain in manifest.perplexity.items()},
        "dating": manifest.dating,
        "best_step": manifest.best_step,
        "robustness": survivals,
        **adapted.explanation(),
    }


def _fields(gain: "Gain") -> dict[str, object]:
    return gain._asdict() | {"change": gain.change._asdict()}


def _explain(adapted: "AdaptedModel") -> None:
    explanation = adapted.explanation()
    if explanation["words"]:
        print(printable(f"Flagged words: {', '.join(map(str, explanation['words']))}"), end="\n\n")
    if explanation["tuples"]:
        by_pivot = groupby(explanation["tuples"], key=itemgetter(0))
        columns = (zip(*rows, strict=True) for _, rows in islice(by_pivot, _SHOWN))
        rows = ([", ".join(dict.fromkeys(words)) for words in pivot] for pivot in columns)
        print_table(["pivot", "earlier anchors", "later anchors"], rows)
        print("", *map(printable, explanation["prompts"][:3]), sep="\n  ")
        count = len(explanation["prompts"])
        print(f"\nAll {count:,} prompts:", printable(adapted.explanation_file), end="\n\n")


def _print_scores(adapted: "AdaptedModel") -> None:
    gains = adapted.manifest.perplexity.items()
    rows = ([name.replace("_", ", "), *_cells(gain)] for name, gain in gains)
    print_table(["perplexity", *_COLUMNS], rows)
    if dating := adapted.manifest.dating:
        accuracy, majority = dating["accuracy"], dating["majority"]
        print(f"Dating: accuracy {accuracy:.1%}, and {majority:.1%} by the majority.")


def _print_repeats(repeats: dict[Perturbation, "Survival"]) -> None:
    rows = (
        [how, *_cells(gain), "no gain to lose" if share is None else f"{share:.0%}"]
        for how, (gain, share) in repeats.items()
    )
    print()
    print_table(["later, with words", *_COLUMNS, "of the gain survives"], rows)


def _cells(gain: "Gain") -> list[str]:
    change = "{}: {:+.1%} ({:+.1%} to {:+.1%})".format(VERDICTS[-gain.change.sign], *gain.change)
    return [f"{gain.texts:,}", f"{gain.before:.2f}", f"{gain.after:.2f}", change]
