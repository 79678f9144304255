"""The HTTP API on a real port."""

import threading
from contextlib import contextmanager

import httpx
import uvicorn

from tagdrift.serving.api.app import create_app
from tagdrift.serving.api.server import WORKERS, listen
from tagdrift.serving.options import ApiOptions


@contextmanager
def running(root, **settings):
    options = ApiOptions(**settings)
    app = create_app(root, options, WORKERS)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with listen(options.host, 0, options) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=60, trust_env=False, verify=False) as client:
                client.get("/health")
                yield client
        finally:
            server.should_exit = True
            thread.join()
