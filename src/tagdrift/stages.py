"""The stages of a week, in order."""

from enum import StrEnum


class Stage(StrEnum):
    HYDRATE = "hydrate"
    FILTER = "filter"
    ENCODE = "encode"
    INDEX = "index"
    FIT = "fit"
    EVALUATE = "evaluate"

    def follows(self, start: "Stage | None") -> bool:
        """Whether a rebuild from `start` on includes this stage."""
        return start is not None and list(Stage).index(self) >= list(Stage).index(start)
