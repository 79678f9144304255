"""Listening, and answering until a signal comes."""

import errno
import ipaddress
import logging
import os
import socket
from pathlib import Path

import psutil

from tagdrift.errors import ServerError, SettingsError
from tagdrift.settings.api import ApiOptions

log = logging.getLogger(__name__)

WORKERS = 2
_SECONDS_TO_FINISH = 2  # for the requests in hand, once told to stop


def listen(host: str, port: int, options: ApiOptions) -> socket.socket:
    """Takes the port before anything slow is loaded. Early callers wait, and are not refused."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise ServerError(f"{host} is not an address. Name one with --host.") from None
    family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    if options.token is None and not ipaddress.ip_address(address[0]).is_loopback:
        raise SettingsError(
            f"Listening on {host} would let other machines in, and no token is set.",
            "Set TAGDRIFT_API__TOKEN, or `token` in [api], to a long random string.",
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ServerError(f"Port {port} is in use. Choose another with --port.") from None
        reason = os.strerror(error.errno or 0)
        raise ServerError(f"Cannot listen on {host}, port {port}: {reason}.") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def serve(root: Path, options: ApiOptions, listener: socket.socket) -> None:
    # Before torch and FAISS load. A team of threads that needs every core stalls whenever
    # anything else runs, such as the weekly build, so the workers share the cores out.
    cores = psutil.cpu_count(logical=False) or 1
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cores // WORKERS)))

    import uvicorn

    from tagdrift.service.api.app import create_app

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
