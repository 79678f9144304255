"""What a study keeps: a shelf of scores for each job, and one for the report made of them."""

from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel

from tagdrift.evaluation.buckets import Setting
from tagdrift.storage.manifests import Manifest
from tagdrift.storage.shelf import Shelf
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

REPORT, LISTINGS = "report", "listings"


class Tested(Manifest, frozen=True):
    """One method, trained on one bucket, on one set of test posts. It may keep `predictions`."""

    on_erase: Literal["drop"] = "drop"
    metrics: dict[str, float]
    update_seconds: float | None  # what taking the bucket in cost, where that is known
    device: str


class StudyVectors(Manifest, frozen=True):
    """A week under an encoder that is compared and never served. It lies on the week's shelf."""

    on_erase: Literal["drop"] = "drop"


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


def report_shelf(workspace: Workspace, preset: str) -> Shelf:
    return workspace.study(f"{preset}.report")


def curve_name(key: str) -> str:
    return f"curve.{key}"


def vectors_name(encoder: str) -> str:
    return f"study-vectors.{encoder}"


def drop_study_data(workspace: Workspace, weeks: Collection[Week]) -> None:
    """Predictions, lists of ids and vectors that draw on `weeks`. Reports and curves stay."""
    places = [(shelf, "*") for shelf in workspace.studies()]
    places += [(workspace.week(week), vectors_name("*")) for week in workspace.weeks()]
    for shelf, pattern in places:
        if names := [
            name
            for name, manifest in shelf.read_all(Manifest, pattern).items()
            if manifest.files and name != REPORT and set(weeks).intersection(manifest.weeks)
        ]:
            with shelf.writing() as writer:
                writer.retract(*names)
