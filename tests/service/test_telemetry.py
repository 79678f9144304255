import os
import subprocess
import sys

import pytest

SWITCHES = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


@pytest.mark.parametrize("module", ["runtime", "hosting"])
def test_telemetry_is_off_before_a_server_is_imported(module):
    code = f"import os, tagdrift.service.{module}; print(*map(os.getenv, {list(SWITCHES)}))"
    unset = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    printed = subprocess.check_output([sys.executable, "-c", code], env=unset, text=True)
    assert printed.split() == list(SWITCHES.values())
