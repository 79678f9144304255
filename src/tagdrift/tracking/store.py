"""One workspace's runs in one MLflow experiment, on a server or in the workspace's own store."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.experiments import (
    KINDS,
    NOTE,
    TRAINING_PAGES,
    chart_page,
    experiment_tags,
    runs_page,
)
from tagdrift.tracking.servers import Servers, opening_store

Run = Any
Version = Any  # of a registered model
Point = tuple[str, float, int, int]  # metric, value, time in milliseconds, step

DIGEST = "tagdrift.digest"
ERASED = "tagdrift.erased"  # on the run of a model that an erasure removed
_OWNER = "tagdrift.workspace"
# Resolved by whichever server is started on the store, so that the workspace can be moved.
_SERVED = "mlflow-artifacts:/"


def embedded_store(workspace: Workspace) -> tuple[str, Path]:
    """The database URI and the artifact folder of the workspace's own store, made if need be."""
    with opening_store(workspace, "mlflow") as folder:
        uri = f"sqlite:///{folder / 'mlflow.db'}"
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        SqlAlchemyStore(uri, _SERVED)
    return uri, folder / "artifacts"


class Experiment:
    """Its runs are told apart by one tag, its key, and each value of that has one active run."""

    def __init__(self, workspace: Workspace, servers: Servers, name: str) -> None:
        uri = servers.mlflow_api
        self._artifacts: Path | None = None
        if not uri:
            uri, self._artifacts = embedded_store(workspace)
        self._client = MlflowClient(uri, registry_uri=uri)
        self._kind, self._owner = KINDS[name], workspace.identity.id
        self._key = self._kind.key
        self._name, self._ui = f"{workspace.settings.mlflow.experiment}-{name}", servers.mlflow_ui

    def put_first(self) -> None:
        """Makes it if need be. MLflow's home page lists only the five that were renamed last."""
        self._client.rename_experiment(self._id, self._name)

    def runs(self, value: str | None = None) -> dict[str, list[Run]]:
        """The active runs of one value of the key, or of all."""
        found: dict[str, list[Run]] = {}
        for run in self._search(value):
            found.setdefault(run.data.tags[self._key], []).append(run)
        return found

    @contextmanager
    def syncing(self) -> Iterator[dict[str, list[Run]]]:
        """The active runs. The block pops those of the values it mirrors; the rest are retired."""
        runs = self.runs()
        yield runs
        self.retire(chain.from_iterable(runs.values()))

    def every_run(self) -> list[Run]:
        """Retired ones too."""
        return list(self._search(None, ViewType.ALL))

    def start(self, value: str, parameters: Mapping[str, str], tags: Mapping[str, str]) -> Run:
        tags = {self._key: value, _OWNER: self._owner, "mlflow.source.name": "tagdrift", **tags}
        run = self._client.create_run(self._reachable_id, run_name=value, tags=tags)
        params = [Param(name, text) for name, text in parameters.items()]
        self._client.log_batch(run.info.run_id, params=params)
        return run

    def log(self, run: Run, points: list[Point]) -> None:
        self._client.log_batch(run.info.run_id, metrics=[Metric(*point) for point in points])

    def points(self, run: Run) -> list[Point]:
        return [
            (point.key, point.value, point.timestamp, point.step)
            for name in run.data.metrics
            for point in self._client.get_metric_history(run.info.run_id, name)
        ]

    def attach(self, run: Run, documents: Mapping[str, str | bytes]) -> None:
        if self._artifacts:
            _write(self._artifacts / run.info.artifact_uri.removeprefix(_SERVED), documents)
            return
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder), documents)
            self._client.log_artifacts(run.info.run_id, folder)

    def read(self, run: Run, name: str) -> str | None:
        if name not in self._attached(run, name.rpartition("/")[0]):
            return None
        with tempfile.TemporaryDirectory() as folder:
            return Path(self._repository(run).download_artifacts(name, folder)).read_text("utf-8")

    def detach(self, run: Run, names: list[str] | None = None) -> int:
        """Deletes those artifacts, or all of the run's, and returns how many there were."""
        attached = self._attached(run)
        found = [name for name in names or attached if name in attached]
        for name in found:
            self._repository(run).delete_artifacts(name)
        return len(found)

    def tag(self, run: Run, tags: Mapping[str, str]) -> None:
        for name, text in tags.items():
            if run.data.tags.get(name) != text:
                self._client.set_tag(run.info.run_id, name, text)

    def finish(self, run: Run, digest: str | None = None) -> None:
        """The digest of what it mirrors is set last, as it marks the run as complete."""
        self._client.set_terminated(run.info.run_id)
        self.tag(run, {DIGEST: digest} if digest else {})

    def retire(self, runs: Iterable[Run], but: Run = None) -> None:
        """MLflow cannot take back a point or a parameter, so a run that is wrong is replaced."""
        for run in runs:
            if run is not but:
                current = self.link_to_current(run.data.tags[self._key])
                self.tag(run, {NOTE: f"Out of date. See [the current run]({current})."})
                self._client.delete_run(run.info.run_id)

    def register(self, run: Run, name: str, source: str, tags: Mapping[str, str]) -> Version:
        """Makes `source`, an artifact of the run, a version of the registered model `name`."""
        try:
            self._client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        tags = {**tags, _OWNER: self._owner}
        return self._client.create_model_version(name, source, run.info.run_id, tags)

    def versions(self, name: str) -> list[Version]:
        """The workspace's own."""
        found = self._client.search_model_versions(f"tags.`{_OWNER}` = '{self._owner}'")
        return [version for version in found if version.name == name]

    def own_name(self, name: str) -> str:
        """For a registered model. On a shared server another workspace may have taken it."""
        marked = f"{name}-{self._owner[:8]}"
        if self.versions(marked):
            return marked
        is_taken = any(version.name == name for version in self._others_versions())
        return marked if is_taken and not self.versions(name) else name

    def _others_versions(self) -> list[Version]:
        return list(self._client.search_model_versions(f"tags.`{_OWNER}` != '{self._owner}'"))

    def give_alias(self, version: Version, alias: str) -> None:
        self._client.set_registered_model_alias(version.name, alias, version.version)

    def drop_version(self, version: Version) -> None:
        self._client.delete_model_version(version.name, version.version)

    def unregister(self, run: Run) -> None:
        for version in self._client.search_model_versions(f"run_id = '{run.info.run_id}'"):
            self.drop_version(version)

    def page_of(self, run: Run) -> str:
        return f"{runs_page(self._id)}/{run.info.run_id}"

    def link(self, run: Run, artifact: str | None = None) -> str:
        tab = f"/artifacts/{artifact}" if artifact else ""
        return f"{self._ui}/{self.page_of(run)}{tab}?{TRAINING_PAGES}"

    def link_to_current(self, value: str) -> str:
        condition = quote(f"tags.{self._key} = '{value}'")
        return f"{self._ui}/{runs_page(self._id)}?{TRAINING_PAGES}&searchFilter={condition}"

    def link_to_chart(self) -> str:
        return f"{self._ui}/{chart_page(self._id)}"

    def _repository(self, run: Run) -> Any:
        return get_artifact_repository(self.readable_uri(run), self._client.tracking_uri)

    def readable_uri(self, run: Run) -> str:
        """Of its artifacts, for a client of this store, also where no server is running."""
        uri: str = run.info.artifact_uri
        return (self._artifacts / uri.removeprefix(_SERVED)).as_uri() if self._artifacts else uri

    def _attached(self, run: Run, folder: str | None = None) -> list[str]:
        return [
            name
            for entry in self._repository(run).list_artifacts(folder)
            for name in (self._attached(run, entry.path) if entry.is_dir else [entry.path])
        ]

    def _search(self, value: str | None, view: int = ViewType.ACTIVE_ONLY) -> Iterator[Run]:
        if not self._client.get_experiment_by_name(self._name):
            return  # looking must not make it
        condition = f"tags.`{_OWNER}` = '{self._owner}'"
        condition += f" and tags.{self._key} = '{value}'" if value else ""
        page = self._client.search_runs([self._id], condition, view)
        yield from page
        while page.token:
            page = self._client.search_runs([self._id], condition, view, page_token=page.token)
            yield from page

    @cached_property
    def _reachable_id(self) -> str:
        """Tries a store that clients write to themselves, or each try would leave half a run."""
        location = self._client.get_experiment(self._id).artifact_location
        if not location.startswith(_SERVED):
            get_artifact_repository(location, self._client.tracking_uri).list_artifacts("none")
        return self._id

    @cached_property
    def _id(self) -> str:
        """It is made if need be, and given those of its tags that nobody has set."""
        if not (found := self._client.get_experiment_by_name(self._name)):
            location = f"{_SERVED}{self._key}s" if self._artifacts else None
            found = self._client.get_experiment(
                self._client.create_experiment(self._name, location)
            )
        if found.lifecycle_stage == "deleted":  # its name stays taken
            self._client.restore_experiment(found.experiment_id)
        for name, text in experiment_tags(self._kind, found.experiment_id).items():
            if name not in found.tags:
                self._client.set_experiment_tag(found.experiment_id, name, text)
        return str(found.experiment_id)


def _write(folder: Path, documents: Mapping[str, str | bytes]) -> None:
    for name, text in documents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
