"""Prefect flows: order, retries and schedules. No computation."""

import logging
import os

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
_LOGS = {
    "PREFECT_LOGGING_EXTRA_LOGGERS": "tagdrift",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",  # stages also run outside flows
}
PREFECT_VARIABLES = NO_TELEMETRY | _LOGS
for _name, _value in PREFECT_VARIABLES.items():
    os.environ.setdefault(_name, _value)
logging.getLogger("tagdrift").setLevel(logging.INFO)  # a deployment's run has no command to set it
