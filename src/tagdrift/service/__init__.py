"""`up`, the runner, the hosting of Prefect and MLflow, and `doctor`."""
