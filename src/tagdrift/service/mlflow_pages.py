"""What tagdrift adds to MLflow's UI: how a new browser starts, and the reports of `change`."""

import re
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from tagdrift.digests import file_digest

WORKSPACE_VARIABLE = "TAGDRIFT_REPORTS_OF"

# The UI keeps these in the browser alone. Left to itself it opens on its pages for language-model
# traces, beside its assistant, and charts only the ten newest runs.
_FIRST_VISIT = """<script>
{
  const unlessSet = (key, value) => { localStorage[key] ??= value };
  unlessSet("mlflow.workflowType_v1", '"machine_learning"');
  unlessSet("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
  fetch("ajax-api/2.0/mlflow/experiments/search?max_results=1000")
    .then(answer => answer.json())
    .then(({ experiments = [] }) => {
      for (const { experiment_id: id, tags = [] } of experiments) {
        const view = tags.find(tag => tag.key === "mlflow.sharedViewState.recall");
        const key = `MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`;
        if (view) unlessSet(key, JSON.parse(view.value).state);
      }
    });
}
</script>"""
_REPORT = re.compile(r"change\.\w+\.\w+/report-(?P<digest>[0-9a-f]+)\.html")
_PRIVATE = {"Cache-Control": "no-store", "Content-Security-Policy": "sandbox"}


def home_page(index: Path) -> Route:
    def page(_: Request) -> Response:
        return HTMLResponse(
            index.read_text("utf-8").replace("<script", f"{_FIRST_VISIT}<script", 1)
        )

    return Route("/", page)


def change_reports(workspace: Path) -> Route:
    """They quote posts, so they are read from the workspace, where an erasure finds them."""

    def report(request: Request) -> Response:
        named = _REPORT.fullmatch(request.path_params["name"])
        path = named and workspace / "studies" / named[0]
        if named and path and path.is_file() and file_digest(path) == named["digest"]:
            return HTMLResponse(path.read_bytes(), headers=_PRIVATE)
        gone = "This report was replaced, erased, pruned or damaged. Run `change` again."
        return PlainTextResponse(gone, 404)

    return Route("/studies/{name:path}", report)
