"""What defines a method. A score is stale exactly when one of these, or its data, changes."""

from typing import Literal

from pydantic import BaseModel, Field, PositiveInt

Ranker = Literal["frequency", "distance", "exact-distance"]


class KnnOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[knn]` table of the settings."""

    ranker: Ranker = "frequency"
    neighbours: int = Field(20, ge=1, le=10_000)
    weeks: PositiveInt = 3


class MostCommonOptions(BaseModel, frozen=True, extra="forbid"):
    weeks: PositiveInt = 3


MethodOptions = KnnOptions | MostCommonOptions

# Fixed, so that their curves mean the same in every workspace.
YARDSTICKS: dict[str, MethodOptions] = {
    "knn_paper": KnnOptions(ranker="frequency", neighbours=20, weeks=3),
    "most_common": MostCommonOptions(weeks=3),
}
