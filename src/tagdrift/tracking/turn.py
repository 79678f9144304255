"""One writer at a time to a workspace's MLflow."""

from collections.abc import Iterator
from contextlib import contextmanager

from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.servers import Servers, bypass_proxy, find_servers, with_variables


@contextmanager
def mlflow_turn(workspace: Workspace) -> Iterator[Servers]:
    """Signed in for the block alone: MLflow sends the password to any server that it calls."""
    with workspace.lock("tracking"):
        servers = find_servers(workspace)
        bypass_proxy()
        with with_variables(servers.credentials_of("MLFLOW")):
            yield servers
