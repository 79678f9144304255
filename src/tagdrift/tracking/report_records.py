"""What MLflow should hold of each report, worked out without importing it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from tagdrift.digests import digest
from tagdrift.settings.study import Preset
from tagdrift.storage.changes import stored_changes
from tagdrift.storage.studies import REPORT, StudyCurve, StudyReport, curve_name, report_shelf
from tagdrift.storage.workspace import Workspace


@dataclass(frozen=True)
class ReportRecord:
    name: str
    parameters: dict[str, str]
    metrics: dict[str, float]
    note: str
    files: dict[str, Path]  # by artifact path
    references: dict[str, str] = field(default_factory=dict)  # to what stays in the workspace

    @property
    def digest(self) -> str:
        """Files are named by their contents, so a report that comes out the same is the same."""
        names = {role: path.name for role, path in self.files.items()}
        return digest(names | self.references, self.parameters)

    def documents(self) -> dict[str, str | bytes]:
        places = {"data-in-workspace.json": json.dumps(self.references)} if self.references else {}
        return {**places, **{role: path.read_bytes() for role, path in self.files.items()}}


def study_curves(workspace: Workspace) -> dict[str, StudyCurve]:
    """By the name of their run."""
    return {
        curve.name + ("" if preset == "default" else f" ({preset})"): curve
        for preset in get_args(Preset)
        for curve in report_shelf(workspace, preset).read_all(StudyCurve, curve_name("*")).values()
    }


def study_reports(workspace: Workspace) -> list[ReportRecord]:
    shelves = {preset: report_shelf(workspace, preset) for preset in get_args(Preset)}
    return [
        ReportRecord(
            name=preset,
            parameters=report.parameters,
            metrics={
                f"{each.method}/{each.setting.replace('/', '')}/{name}": getattr(each, name)
                for each in report.headlines
                for name in ("recall_at_1", "recall_at_5", "buckets")
            },
            note="\n".join(f"- **{claim}** {more}" for claim, more in report.findings),
            files={role: shelf.path(report, role) for role in report.files},
        )
        for preset, shelf in shelves.items()
        if (report := shelf.read(REPORT, StudyReport))
    ]


def change_reports(workspace: Workspace) -> list[ReportRecord]:
    return [
        ReportRecord(
            name=changed.title,
            parameters=changed.parameters,
            metrics=changed.metrics | {"seconds": changed.seconds},
            note="The report quotes texts, so it stays in the workspace. The artifacts say where.",
            files={"ranking.jsonl": shelf.path(changed, "ranking")},
            references={"report": workspace.portable(shelf.location(changed, "report"))},
        )
        for shelf, changed in stored_changes(workspace)
    ]


def reports_digest(workspace: Workspace) -> str:
    curves = {
        name: (each.parameters, each.points) for name, each in study_curves(workspace).items()
    }
    reports = *study_reports(workspace), *change_reports(workspace)
    return digest(curves, [record.digest for record in reports])
