"""What a study keeps: an artifact store of scores for each job."""

from typing import Literal

from tagdrift.storage.manifest import Manifest


class StudyScore(Manifest, frozen=True):
    """One method, trained on one bucket, on one set of test posts. It may keep `predictions`."""

    on_erase: Literal["drop"] = "drop"
    metrics: dict[str, float]
    update_seconds: float | None  # to encode, index and fit the bucket, where that is known
    device: str


class StudyVectors(Manifest, frozen=True):
    """A week under an encoder that is compared and never served. It is in the week's store."""

    on_erase: Literal["drop"] = "drop"


def vectors_name(encoder: str) -> str:
    return f"study-vectors.{encoder}"
