"""`tagdrift study`."""

import textwrap
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tagdrift.cli.arguments import AsJson, SomeWeeks, open_workspace
from tagdrift.cli.output import print_json, print_table, printable
from tagdrift.research.study.options import METHODS, Preset
from tagdrift.weeks import parse_weeks, span

if TYPE_CHECKING:
    from tagdrift.storage.workspace import Workspace


def study(
    context: typer.Context,
    weeks: SomeWeeks = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES",
            help=f"Among {', '.join(METHODS)}, with commas. The last two are neural and are added "
            "to the others, which all run unless some are named.",
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the report and its files are written.")
    ] = Path("tagdrift-study"),
    preset: Annotated[
        Preset, typer.Option(help="`paper` takes the paper's own models, and needs a GPU.")
    ] = "default",
    as_json: AsJson = False,
) -> None:
    """Compare methods over time, and write a report."""
    from tagdrift.reports.files import require_exportable
    from tagdrift.research.study.design import Study
    from tagdrift.research.study.preflight import require_built
    from tagdrift.research.study.publish import export
    from tagdrift.service.runtime import prefect_for

    named = None if weeks is None else parse_weeks(weeks)
    chosen = ",".join(methods or []).lower().replace(",", " ").split()
    workspace, folder = open_workspace(context), out.expanduser().resolve()
    design = Study(workspace, named, preset)
    design.jobs(chosen)
    require_built(design)
    require_exportable(workspace, folder)
    with prefect_for(workspace):
        from tagdrift.flows.study import JobsFailed
        from tagdrift.flows.study import study as study_flow

        try:
            study_flow(span(named) if named else "all", chosen, preset)  # type: ignore[arg-type]
        except JobsFailed:
            export(workspace, preset, folder)
            raise
    export(workspace, preset, folder)
    _print_result(workspace, preset, folder, as_json)


def _print_result(workspace: "Workspace", preset: Preset, folder: Path, as_json: bool) -> None:
    from tagdrift.evaluation.buckets import Setting
    from tagdrift.pipeline.status import percent
    from tagdrift.tracking.reports import REPORT, StudyReport, report_store

    report = report_store(workspace, preset).read(REPORT, StudyReport)
    assert report
    if as_json:
        for headline in report.headlines:
            print_json(headline.model_dump())
        return
    recalls: dict[tuple[str, int], dict[Setting, float]] = defaultdict(dict)
    for headline in report.headlines:
        recalls[headline.method, headline.buckets][headline.setting] = headline.recall_at_5
    rows = ([*key, *map(percent, map(found.get, Setting))] for key, found in recalls.items())
    print_table(["recall@5, %", "buckets", *Setting], rows)
    if len({buckets for _, buckets in recalls}) > 1:
        print("Rows of different buckets do not compare. The report sets them on equal weeks.")
    for paragraphs in (map(" ".join, report.findings), map(": ".join, report.terms)):
        print()
        for paragraph in paragraphs:
            text = printable(paragraph.replace("`", "").replace("−", "-"))
            print(textwrap.fill(text, 100, initial_indent="- ", subsequent_indent="  "))
    print("\nThe report:", printable(folder / "report.html"))
