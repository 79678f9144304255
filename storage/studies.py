"""What a study keeps: a shelf of scores for each job, and one for the report made of them."""

from typing import Literal

from tagdrift.storage.manifests import Manifest
from tagdrift.weeks import Week

REPORT_SHELF = "{preset}.report"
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


class StudyFiles(Manifest, frozen=True):
    """Files to hand on, whose roles are their paths in the folder they are exported to.

    Those of `REPORT` may go to MLflow. Those of `LISTINGS` name posts, and may not.
    """

    on_erase: Literal["drop"] = "drop"
    parameters: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    metrics: dict[str, float] = {}  # noqa: RUF012


def curve_name(key: str) -> str:
    return f"curve.{key}"


def vectors_name(encoder: str) -> str:
    return f"study-vectors.{encoder}"
