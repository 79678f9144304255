"""The files of a report: one page that needs nothing else, and its tables and figures apart."""

from markupsafe import Markup

from tagdrift.evaluation.bootstrap import RESAMPLES
from tagdrift.research.pages import render
from tagdrift.research.study.report.figures import figures_of
from tagdrift.research.study.report.findings import findings_of
from tagdrift.research.study.report.formats import as_csv, as_latex
from tagdrift.research.study.report.results import Results
from tagdrift.research.study.report.tables import tables_of
from tagdrift.weeks import span

PAGE = "report.html"


def report_files(results: Results) -> dict[str, str]:
    """By path. None holds a post's text, id or author."""
    tables, figures = tables_of(results), figures_of(results)
    documents = {f"figures/{name}.svg": svg for name, svg in figures.items()}
    for table in (table for section in tables.values() for table in section):
        documents[f"tables/{table.name}.csv"] = as_csv(table)
        documents[f"tables/{table.name}.tex"] = as_latex(table)

    page = render(
        "study.html",
        results=results,
        weeks=span([results.buckets[0].train[0], results.buckets[-1].test[-1]]),
        findings=findings_of(results),
        tables=tables,
        figures={name: Markup(svg[svg.index("<svg") :]) for name, svg in figures.items()},
        resamples=RESAMPLES,
    )
    return {PAGE: page, **documents}
