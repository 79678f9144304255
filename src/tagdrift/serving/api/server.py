"""Listening, and answering until a signal comes."""

import logging
import os
import socket
from pathlib import Path

import psutil

from tagdrift.serving import listening
from tagdrift.serving.options import ApiOptions

log = logging.getLogger(__name__)

WORKERS = 2
_SECONDS_TO_FINISH = 2  # for the requests in flight, once told to stop


def listen(host: str, port: int, options: ApiOptions) -> socket.socket:
    """Takes the port before anything slow is loaded. Early callers wait, and are not refused."""
    return listening.listen(host, port, "--port", None if options.token else "TAGDRIFT_API__TOKEN")


def serve(root: Path, options: ApiOptions, listener: socket.socket) -> None:
    # Before torch and FAISS load. A team of threads that needs every core stalls whenever
    # anything else runs, such as the weekly build, so the workers share the cores out.
    cores = psutil.cpu_count(logical=False) or 1
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cores // WORKERS)))

    import uvicorn

    from tagdrift.serving.api.app import create_app

    config = uvicorn.Config(
        create_app(root, options, WORKERS),
        access_log=False,  # a careless client puts a text or the token in the address
        log_level="error",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    host, port = listener.getsockname()[:2]
    log.info("The API is at http://%s:%s", f"[{host}]" if ":" in host else host, port)
    uvicorn.Server(config).run([listener])
