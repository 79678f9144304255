"""`up`, the runner, the hosting of Prefect and MLflow, and `doctor`."""

# These turn off Prefect's and MLflow's telemetry, and set their logs. Both read that on import.
from tagdrift import flows, tracking  # noqa: F401
