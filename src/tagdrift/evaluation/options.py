"""The evaluator's settings."""

from pydantic import BaseModel, PositiveInt

CUTOFFS = (1, 5)
METRICS_VERSION = 4  # raising it has the next run score every week again
HEADLINE = "recall_at_5"
YARDSTICK = "knn_paper"  # what a study compares every other method with
# Said wherever their scores stand side by side.
PROTOCOLS = (
    "knn knows the author, and knn_text does not. "
    "knn_daily and knn_live are other protocols: they also see the week's earlier days, "
    "or all that is over a minute older."
)


class EvaluationOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[evaluation]` table of the settings."""

    max_posts: PositiveInt = 20_000
