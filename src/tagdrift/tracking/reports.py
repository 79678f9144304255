"""The reports that MLflow mirrors. Their manifests are here, so that any run can catch it up."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from tagdrift.digests import digest
from tagdrift.evaluation.buckets import Setting
from tagdrift.methods.options import KNN
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import ArtifactStore
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.servers import find_servers
from tagdrift.weeks import Week

REPORT, LISTINGS = "report", "listings"
RANKING = "ranking.json"


class StudyCurve(Manifest, frozen=True):
    """One method in one setting. It holds nothing of a post, so it outlives an erasure."""

    on_erase: Literal["refit"] = "refit"
    name: str
    parameters: dict[str, str]
    points: dict[Week, dict[str, float]]
    colour: str


class Headline(BaseModel, frozen=True):
    """A method in a setting, over all the buckets that it covers. Recall runs from 0 to 1."""

    method: str
    setting: Setting
    buckets: int
    recall_at_1: float
    recall_at_5: float
    low: float  # the 95% interval of recall@5
    high: float


class StudyFiles(Manifest, frozen=True):
    """Files to hand on, whose roles are their paths in the folder they are exported to.

    `LISTINGS` is of this kind. Its files name posts, so they never go to MLflow.
    """

    on_erase: Literal["drop"] = "drop"


class StudyReport(StudyFiles, frozen=True):
    """Its files hold no post's text, id or author, and go to MLflow."""

    parameters: dict[str, str]
    headlines: list[Headline]
    findings: list[tuple[str, str]]  # claim, evidence
    terms: list[tuple[str, str]] = []  # that the findings use, and what each means

    @property
    def in_markdown(self) -> str:
        findings = (f"1. **{claim}** {evidence}" for claim, evidence in self.findings)
        return "\n".join([*findings, "", *(f"- {term}: {meaning}" for term, meaning in self.terms)])


def report_store(workspace: Workspace, preset: str) -> ArtifactStore:
    return workspace.study(f"{preset}.report")


def curve_name(key: str) -> str:
    return f"curve.{key}"


class Changed(Manifest, frozen=True):
    """One method's result. Its `report` quotes posts; its `ranking` may leave the workspace."""

    on_erase: Literal["drop"] = "drop"
    title: str
    parameters: dict[str, str]
    metrics: dict[str, float]


def change_store(workspace: Workspace, subject: str, periods: Sequence[str]) -> ArtifactStore:
    return workspace.study(f"change.{subject}.{digest(list(periods))}")


def changed_name(key: str) -> str:
    return f"changed.{key}"


def stored_changes(workspace: Workspace) -> list[tuple[ArtifactStore, Changed]]:
    return [
        (store, changed)
        for store in workspace.studies("change.*")
        for changed in store.read_all(Changed, changed_name("*")).values()
    ]


@dataclass(frozen=True)
class ReportRecord:
    name: str
    parameters: dict[str, str]
    metrics: dict[str, float]
    note: str
    files: dict[str, Path]  # by artifact path
    tables: dict[str, Path] = field(default_factory=dict)  # of JSON lines, by artifact path
    references: dict[str, str] = field(default_factory=dict)  # to what stays in the workspace

    @property
    def digest(self) -> str:
        """Files are named by their contents, so a report that comes out the same is the same."""
        names = {role: path.name for role, path in (self.files | self.tables).items()}
        return digest(names | self.references, self.parameters)

    def documents(self) -> dict[str, str | bytes]:
        places = {"data-in-workspace.json": json.dumps(self.references)} if self.references else {}
        tables = {role: _as_table(path) for role, path in self.tables.items()}
        return {
            **places,
            **tables,
            **{role: path.read_bytes() for role, path in self.files.items()},
        }


def _as_table(lines: Path) -> str:
    """As MLflow's `log_table` writes one, which its UI shows as a table."""
    rows = [json.loads(line) for line in lines.read_bytes().splitlines()]
    columns = list(rows[0]) if rows else ["word"]
    cells = ([row[name] for name in columns] for row in rows)
    data = [
        [float(f"{cell:.4g}") if type(cell) is float else cell for cell in row] for row in cells
    ]
    return json.dumps({"columns": columns, "data": data}, ensure_ascii=False)


def link_to_report(workspace: Workspace, report: Path) -> str | None:
    """A report of `change` quotes posts, so only the MLflow server of `up` can show it."""
    if workspace.settings.mlflow.tracking_uri:
        return None
    return f"{find_servers(workspace).mlflow_ui}/{workspace.portable(report)}"


def study_curves(workspace: Workspace) -> dict[str, StudyCurve]:
    """By the name of their run. NT comes last, since MLflow charts only ten at first."""
    found = {
        curve.name + ("" if preset == "default" else f" ({preset})"): curve
        for preset, store in _report_stores(workspace).items()
        for curve in store.read_all(StudyCurve, curve_name("*")).values()
    }

    def place(name: str) -> tuple[bool, bool, str]:
        is_held_out = found[name].parameters["setting"] == Setting.NON_TEMPORAL
        return is_held_out, not name.startswith(KNN), name

    return {name: found[name] for name in sorted(found, key=place)}


def study_reports(workspace: Workspace) -> list[ReportRecord]:
    return [
        ReportRecord(
            name=preset,
            parameters=report.parameters,
            metrics={
                f"{row.method}/{row.setting.replace('/', '')}/{name}": getattr(row, name)
                for row in report.headlines
                for name in ("recall_at_1", "recall_at_5", "buckets")
            },
            note=report.in_markdown,
            files={role: store.path(report, role) for role in report.files},
        )
        for preset, store in _report_stores(workspace).items()
        if (report := store.read(REPORT, StudyReport))
    ]


def change_reports(workspace: Workspace) -> list[ReportRecord]:
    return [
        ReportRecord(
            name=changed.title,
            parameters=changed.parameters,
            metrics=changed.metrics | {"seconds": changed.seconds},
            note=_change_note(workspace, store.location(changed, "report")),
            files={},
            tables={RANKING: store.path(changed, "ranking")},
            references={"report": workspace.portable(store.location(changed, "report"))},
        )
        for store, changed in stored_changes(workspace)
    ]


def _change_note(workspace: Workspace, report: Path) -> str:
    place = workspace.portable(report)
    link = f"**[The report]({place})**" if link_to_report(workspace, report) else "The report"
    return (
        f"{link} quotes texts, so it stays in the workspace, as `{place}`. "
        f"The ranking is the artifact `{RANKING}`."
    )


def reports_digest(workspace: Workspace) -> str:
    drawn = study_curves(workspace).items()
    curves = {name: (curve.parameters, curve.points) for name, curve in drawn}
    reports = *study_reports(workspace), *change_reports(workspace)
    return digest(curves, [record.digest for record in reports])


def _report_stores(workspace: Workspace) -> dict[str, ArtifactStore]:
    """By preset."""
    return {store.folder.stem: store for store in workspace.studies("*.report")}
