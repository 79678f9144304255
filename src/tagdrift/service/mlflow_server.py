"""MLflow's server and UI as an ASGI application. Its image holds no more of tagdrift's needs."""

import os
from pathlib import Path
from typing import cast

from starlette.types import ASGIApp

from tagdrift.service.mlflow_pages import WORKSPACE_VARIABLE, change_reports, home_page

_SERVED = "mlflow-artifacts:/"


def mlflow_app() -> ASGIApp:
    """What `mlflow server` would run in a worker, on the store that the same variables name.

    MLflow's own checks trust every page on localhost, so the caller must guard it instead.
    """
    store = os.environ["MLFLOW_BACKEND_STORE_URI"]
    os.environ.update(
        MLFLOW_SERVER_DISABLE_SECURITY_MIDDLEWARE="true",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_ENABLE_AI_GATEWAY="false",
    )
    from mlflow.server import app as flask_app
    from mlflow.server import constants, handlers

    os.environ |= {
        constants.BACKEND_STORE_URI_ENV_VAR: store,
        constants.REGISTRY_STORE_URI_ENV_VAR: store,
        constants.ARTIFACT_ROOT_ENV_VAR: _SERVED,
        constants.ARTIFACTS_DESTINATION_ENV_VAR: os.environ["MLFLOW_ARTIFACTS_DESTINATION"],
        constants.SERVE_ARTIFACTS_ENV_VAR: "true",
    }
    handlers.initialize_backend_stores(store, store, _SERVED)
    from mlflow.server.assistant.api import assistant_router
    from mlflow.server.fastapi_app import create_fastapi_app

    assistant_router.routes.clear()  # it runs commands on this machine, and has no switch
    pages = [home_page(Path(flask_app.static_folder, "index.html"))]
    if workspace := os.environ.get(WORKSPACE_VARIABLE):
        pages.append(change_reports(Path(workspace)))
    app = create_fastapi_app()
    app.router.routes[:0] = pages
    return cast(ASGIApp, app)
