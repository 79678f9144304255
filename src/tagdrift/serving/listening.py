"""Taking a port, and keeping other machines out unless they must sign in."""

import errno
import ipaddress
import os
import socket

from tagdrift.errors import ServerError, SettingsError


def listen(host: str, port: int, port_option: str, missing_secret: str | None) -> socket.socket:
    """`missing_secret` names the variable that would protect the server, if it is not set."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise ServerError(f"{host} is not an address. Name one with --host.") from None
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    if missing_secret and not ipaddress.ip_address(address[0]).is_loopback:
        raise SettingsError(
            f"Listening on {host} would let other machines in without credentials.",
            f"Set {missing_secret} to a long random string.",
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            cause = f"Port {port} is in use. Choose another with {port_option}."
        else:
            cause = f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}."
        raise ServerError(cause) from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener
