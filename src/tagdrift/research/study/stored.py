"""A finished study's report, read back."""

from pathlib import PurePath

import polars as pl

from tagdrift.errors import WorkspaceError
from tagdrift.reports.files import HtmlReport
from tagdrift.storage.store import retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.reports import REPORT, StudyReport, report_store


@retry_on_swap
def stored_report(workspace: Workspace, preset: str) -> HtmlReport:
    store = report_store(workspace, preset)
    if not (manifest := store.read(REPORT, StudyReport)):
        raise WorkspaceError("There is no report of that study.", "Run `tagdrift study` first.")

    def files(suffix: str) -> dict[str, bytes]:
        roles = (role for role in manifest.files if role.endswith(suffix))
        return {PurePath(role).stem: store.path(manifest, role).read_bytes() for role in roles}

    return HtmlReport(
        files(".html")["report"].decode(),
        {name: pl.read_csv(csv, infer_schema_length=None) for name, csv in files(".csv").items()},
        {name: svg.decode() for name, svg in files(".svg").items()},
    )
