"""What MLflow should hold of each preset's study, worked out without importing it."""

from dataclasses import dataclass
from typing import get_args

from tagdrift.digests import digest
from tagdrift.settings.study import Preset
from tagdrift.storage.studies import REPORT, StudyCurve, StudyReport, curve_name, report_shelf
from tagdrift.storage.workspace import Workspace


@dataclass(frozen=True)
class ReportRecord:
    preset: str
    report: StudyReport

    @property
    def digest(self) -> str:
        """Files are named by their contents, so a report that comes out the same is the same."""
        return digest(self.report.files, self.report.parameters)

    @property
    def metrics(self) -> dict[str, float]:
        return {
            f"{each.method}/{each.setting.replace('/', '')}/{name}": getattr(each, name)
            for each in self.report.headlines
            for name in ("recall_at_1", "recall_at_5", "buckets")
        }

    def documents(self, workspace: Workspace) -> dict[str, bytes]:
        shelf = report_shelf(workspace, self.preset)
        return {role: shelf.path(self.report, role).read_bytes() for role in self.report.files}


def study_curves(workspace: Workspace) -> dict[str, StudyCurve]:
    """By the name of their run."""
    return {
        curve.name + ("" if preset == "default" else f" ({preset})"): curve
        for preset in get_args(Preset)
        for curve in report_shelf(workspace, preset).read_all(StudyCurve, curve_name("*")).values()
    }


def study_reports(workspace: Workspace) -> list[ReportRecord]:
    return [
        ReportRecord(preset, report)
        for preset in get_args(Preset)
        if (report := report_shelf(workspace, preset).read(REPORT, StudyReport))
    ]


def studies_digest(workspace: Workspace) -> str:
    curves = {
        name: (each.parameters, each.points) for name, each in study_curves(workspace).items()
    }
    return digest(curves, [record.digest for record in study_reports(workspace)])
