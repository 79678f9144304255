"""MLflow's server and UI as an ASGI application. Its image holds no more of tagdrift's needs."""

import os

from starlette.types import ASGIApp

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
    app: ASGIApp = create_fastapi_app()
    return app
