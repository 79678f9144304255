"""What `tagdrift up` runs on a workspace, and how each part is told of the others."""

import logging
import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path

import httpx

from tagdrift.flows.liveness import heartbeat
from tagdrift.service.children import Child, all_running, await_answers
from tagdrift.service.hosting import PASSWORD_VARIABLE, USER
from tagdrift.service.mlflow_pages import WORKSPACE_VARIABLE
from tagdrift.service.runtime import store_environment
from tagdrift.serving.listening import listen
from tagdrift.storage.atomic import remove, write_private
from tagdrift.storage.workspace import VARIABLE, Workspace
from tagdrift.tracking import servers
from tagdrift.tracking.experiments import chart_page

log = logging.getLogger(__name__)

_PASSWORD_BYTES = 16
_WHOLE_PASSWORD = re.compile(rb"[0-9a-f]{%d}" % (2 * _PASSWORD_BYTES))


class Stack:
    """The settings are read once, so that a child that is started again keeps its address."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._settings = settings = workspace.settings
        up = settings.up
        # A server that the settings name is used, and not started.
        self.ports = {} if settings.prefect.api_url else {"prefect": up.prefect_port}
        self.ports |= {} if settings.mlflow.tracking_uri else {"mlflow": up.mlflow_port}
        self._http = httpx.Client(trust_env=False)  # no proxy stands between us and our children
        self.api = servers.web_address(settings.api.host, settings.api.port)

    @cached_property
    def _password(self) -> str:
        """Asked for only once the workspace is there to keep it."""
        chosen = self._settings.up.password
        return chosen.get_secret_value() if chosen else kept_password(self._workspace)

    @contextmanager
    def started(self) -> Iterator[list[Child]]:
        """Yields once every part answers. Makes the workspace if there is none."""
        workspace = self._workspace
        with ExitStack() as running:
            if workspace.exists:  # or its ports would be blamed
                running.enter_context(servers.single_instance(workspace, "up"))
            self.require_ports()
            workspace.create()
            running.enter_context(servers.announced(workspace, self.servers_in_use()))
            log.info("Starting. The logs are in %s.", workspace.state("logs"))
            heartbeat(workspace).unlink(missing_ok=True)

            hosts, commands = self.server_children(), self.command_children()
            with ExitStack() as opening:
                for name in self.ports:
                    opening.enter_context(servers.opening_store(workspace, name))
                running.enter_context(all_running(hosts))
                running.enter_context(all_running(commands))
                await_answers(hosts, watching=commands)
            await_answers(commands, watching=hosts)
            yield [*hosts, *commands]

    def sign_in_help(self, on_terminal: bool) -> list[str]:
        """Shows only a password that we made, and only where it is not kept as a log."""
        if not self.ports:
            return []
        if self._settings.up.password:
            password, where = "PASSWORD", "PASSWORD is the one that you set."
        elif on_terminal:
            password, where = self._password, f"It is kept in {password_file(self._workspace)}."
        else:
            password, where = "PASSWORD", f"PASSWORD is in {password_file(self._workspace)}."
        ways = {
            "prefect": f"Sign in to Prefect with {USER}:{password}",
            "mlflow": f"Sign in to MLflow as {USER}, with the password {password}",
        }
        return [*(ways[name] for name in self.ports), where]

    def require_ports(self) -> None:
        """Tries them all together, so a port that is named twice is found too."""
        up, api = self._settings.up, self._settings.api
        with ExitStack() as held:
            for name, port in self.ports.items():
                missing = None if up.password else PASSWORD_VARIABLE
                held.enter_context(listen(up.host, port, f"--{name}-port", missing))
            missing = None if api.token else "TAGDRIFT_API__TOKEN"
            held.enter_context(listen(api.host, api.port, "--api-port", missing))

    def servers_in_use(self) -> servers.Servers:
        own: dict[str, object] = {}
        credentials = {}
        if "prefect" in self.ports:
            own["prefect_api"] = f"{self._address('prefect')}/api"
            credentials["PREFECT_API_AUTH_STRING"] = f"{USER}:{self._password}"
        if "mlflow" in self.ports:
            own["mlflow_api"] = self._address("mlflow")
            credentials["MLFLOW_TRACKING_USERNAME"] = USER
            credentials["MLFLOW_TRACKING_PASSWORD"] = self._password
        own["credentials"] = credentials
        return servers.servers_in_settings(self._workspace).model_copy(update=own)

    def server_children(self) -> list[Child]:
        state = self._workspace.state
        children = []
        if "prefect" in self.ports:
            store = store_environment(state("prefect"))
            store["PREFECT_SERVER_UI_STATIC_DIRECTORY"] = str(state("prefect-ui"))
            children.append(self._server("Prefect", "/api/health", store))
        if "mlflow" in self.ports:
            store = {
                "MLFLOW_BACKEND_STORE_URI": f"sqlite:///{state('mlflow') / 'mlflow.db'}",
                "MLFLOW_ARTIFACTS_DESTINATION": str(state("mlflow") / "artifacts"),
                WORKSPACE_VARIABLE: str(self._workspace.root),
            }
            children.append(self._server("MLflow", "/health", store))
        return children

    def command_children(self) -> list[Child]:
        """These use the servers, so they are stopped before them."""
        api = self._settings.api
        serve = ["serve", "--host", api.host, "--port", str(api.port)]
        children = [
            self._command("The runner", ["runner"], heartbeat(self._workspace).exists),
            self._command("The API", serve, partial(self._answers, f"{self.api}/health")),
        ]
        if self._settings.platforms.collect.enabled:
            children.append(self._command("The collector", ["collect"], None))
        return children

    def curves(self) -> str | None:
        """The page of MLflow that charts each method week by week, once there is one."""
        if "mlflow" not in self.ports:
            return None
        try:
            found = self._http.get(
                f"{self._address('mlflow')}/api/2.0/mlflow/experiments/get-by-name",
                params={"experiment_name": f"{self._settings.mlflow.experiment}-curves"},
                auth=(USER, self._password),
            ).raise_for_status()
        except httpx.HTTPError:
            return None
        page = chart_page(found.json()["experiment"]["experiment_id"])
        return f"{self.servers_in_use().mlflow_ui}/{page}"

    def _address(self, name: str) -> str:
        return servers.web_address(self._settings.up.host, self.ports[name])

    def _server(self, title: str, health: str, store: dict[str, str]) -> Child:
        name = title.lower()
        where = ["--host", self._settings.up.host, "--port", str(self.ports[name])]
        return Child(
            title,
            ["-m", "tagdrift.service.hosting", name, *where],
            self._environment() | store | {PASSWORD_VARIABLE: self._password},
            self._workspace.state("logs") / f"{name}.log",
            partial(self._answers, self._address(name) + health),
        )

    def _command(self, title: str, command: list[str], answers: Callable[[], bool] | None) -> Child:
        environment = self._environment() | {VARIABLE: str(self._workspace.root)}
        if "prefect" in self.ports:
            environment["PREFECT_HOME"] = str(self._workspace.state("prefect-client"))
        log_file = self._workspace.state("logs") / f"{command[0]}.log"
        return Child(title, ["-m", "tagdrift", *command], environment, log_file, answers)

    def _environment(self) -> dict[str, str]:
        """Without what the user has set for other servers than ours."""
        theirs = tuple(f"{name.upper()}_" for name in self.ports)
        return {name: value for name, value in os.environ.items() if not name.startswith(theirs)}

    def _answers(self, url: str) -> bool:
        try:
            return self._http.get(url, timeout=2).is_success
        except httpx.HTTPError:
            return False


def password_file(workspace: Workspace) -> Path:
    return workspace.state("password")


def kept_password(workspace: Workspace) -> str:
    """Made when none is chosen, since every account can reach loopback.

    It is the same at each start, unless it is lost or damaged, or others could have read it.
    """
    path = password_file(workspace)
    with workspace.lock("password"):
        with suppress(OSError):
            kept = path.read_bytes().strip()
            if _WHOLE_PASSWORD.fullmatch(kept) and not path.stat().st_mode & 0o077:
                return kept.decode()
        remove(path)
        write_private(path, made := secrets.token_hex(_PASSWORD_BYTES))
    return made
