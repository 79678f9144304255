"""The evaluator's settings."""

from pydantic import BaseModel, PositiveInt

CUTOFFS = (1, 5)
HEADLINE = "recall_at_5"
YARDSTICK = "knn_paper"  # what a study compares every other method with


class EvaluationOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[evaluation]` table of the settings."""

    max_posts: PositiveInt = 20_000
