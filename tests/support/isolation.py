"""Keeps the developer's own settings from the tests. It must run once, before Prefect loads."""

import gc
import os
import tempfile

for name in [name for name in os.environ if name.startswith(("PREFECT_", "MLFLOW_", "TAGDRIFT_"))]:
    if name != "TAGDRIFT_TEST_DATA":
        del os.environ[name]
os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side, and a team of threads would stall
TOKEN_TABLES = tempfile.TemporaryDirectory(prefix="tagdrift-tests-")
os.environ["HF_ASSETS_CACHE"] = TOKEN_TABLES.name
CLEAN_ENVIRONMENT = dict(os.environ)
PREFECT_HOME = tempfile.TemporaryDirectory(prefix="tagdrift-tests-")
os.environ |= {"PREFECT_HOME": PREFECT_HOME.name, "HF_HUB_OFFLINE": "1"}
os.environ["POLARS_MAX_THREADS"] = "1"  # faster on tiny frames. Commands and servers keep theirs.

import tagdrift.flows  # noqa: E402, F401 (turns Prefect's telemetry off)
from tagdrift.storage import atomic  # noqa: E402

gc.set_threshold(200_000, 20, 100)  # as the command does
atomic._flush = lambda _: None  # tests write thousands of small files, and cut no power
