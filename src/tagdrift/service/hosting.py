"""Runs the Prefect or the MLflow server, guarded. `tagdrift up` and Compose both start this.

    python -m tagdrift.service.hosting {prefect,mlflow} --host HOST --port PORT

It needs no workspace: each server finds its store through its own variables.
"""

import argparse
import gc
import os
import sys

from tagdrift.errors import SettingsError, TagdriftError
from tagdrift.serving.listening import listen

USER = "tagdrift"
PASSWORD_VARIABLE = "TAGDRIFT_UP__PASSWORD"


def run_server(name: str, host: str, port: int, password: str | None) -> None:
    if not password:
        raise SettingsError(
            "With no password, whoever can reach the server could use it as you.",
            f"Set {PASSWORD_VARIABLE} to a long random string.",
        )
    listener = listen(host, port, "--port", missing_secret=None)

    import uvicorn

    from tagdrift.service.origins import same_origin_only, signed_in_only

    credentials = f"{USER}:{password}"
    if name == "prefect":
        from tagdrift.service.prefect_server import prefect_app

        app = prefect_app(credentials)
    else:
        from tagdrift.service.mlflow_server import mlflow_app

        app = signed_in_only(mlflow_app(), credentials)
    config = uvicorn.Config(
        same_origin_only(app),
        access_log=False,
        # MLflow's start-up serves only its assistant, and removes Docker containers.
        lifespan="on" if name == "prefect" else "off",
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(config).run([listener])


def main() -> None:
    gc.set_threshold(200_000, 20, 100)  # these imports make millions of objects, all kept
    parser = argparse.ArgumentParser(description="Run a server for tagdrift's runs.")
    parser.add_argument("name", choices=["prefect", "mlflow"])
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, required=True)
    try:
        run_server(**vars(parser.parse_args()), password=os.environ.get(PASSWORD_VARIABLE))
    except TagdriftError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
