"""What MLflow should hold, worked out from manifests without importing it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import TypeVar

from tagdrift.digests import digest
from tagdrift.evaluation.buckets import Setting
from tagdrift.methods.options import KNN_TEXT
from tagdrift.methods.registry import METHODS
from tagdrift.pipeline.stage_list import STAGES, first_stale_stage
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.evaluate import scores_of
from tagdrift.pipeline.stages.filter import FILTER, funnel_of
from tagdrift.pipeline.stages.index import INDEX
from tagdrift.pipeline.stages.trends import TRENDS, Trends
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import Trained, stored_models
from tagdrift.storage.atomic import write_text
from tagdrift.storage.manifest import Manifest
from tagdrift.tracking.colours import curve_colour
from tagdrift.tracking.reports import reports_digest
from tagdrift.tracking.servers import Servers, find_servers
from tagdrift.weeks import Week

Value = TypeVar("Value")

_OF_AN_AUTHOR = "own_posts", "habits"  # feature groups


@dataclass(frozen=True)
class WeekRecord:
    week: Week
    parameters: dict[str, str]
    metrics: dict[str, float]
    scores: dict[str, dict[str, float]]
    calibration: dict[str, list[tuple[float, float, int]]]
    trends: Trends | None
    documents: dict[str, str]  # artifact path -> JSON
    flow_run: str | None
    is_pruned: bool

    @property
    def digest(self) -> str:
        """Of all but the time spent reading, which changes whenever a source grows."""
        return digest(self.parameters, self.documents)


@dataclass(frozen=True)
class Curve:
    name: str
    parameters: dict[str, str]
    colour: str
    points: dict[Week, dict[str, float]] = field(default_factory=dict)


def week_record(state: WorkspaceState, week: Week) -> WeekRecord | None:
    """None while the week is not built or is between two states."""
    filtered, pruned = FILTER.result(state, week), state.pruned(week)
    if not (filtered or pruned) or first_stale_stage(state, week):
        return None
    encoded, indexed = ENCODE.result(state, week), INDEX.result(state, week)
    scores, trends = scores_of(state, week), TRENDS.result(state, week)
    funnel = funnel_of(state, week)
    results = (stage.results(state, week) for stage in STAGES)
    manifests = {name: made for result in results for name, made in result.items()}
    manifests |= {"prune": pruned} if pruned else {}

    counts = {"rows_in": funnel.rows_in, "posts": funnel.kept}
    counts |= {"hashtags": filtered.hashtags} if filtered else {}
    counts |= {f"dropped_{reason}": count for reason, count in funnel.dropped.items()}
    counts |= {"posts_encoded": encoded.encoded} if encoded else {}
    counts |= {"shards": indexed.shards} if indexed else {}
    counts |= {f"hashtags_{kind}": n for kind, n in trends.turnover.items()} if trends else {}
    metrics: dict[str, float] = {f"counts/{name}": count for name, count in counts.items()}
    metrics |= {f"seconds/{name}": manifest.seconds for name, manifest in manifests.items()}
    metrics["seconds/hydrate"] = _share_of_reading(state, week)
    for method, scored in scores.items():
        metrics |= {f"{method}/{name}": value for name, value in scored.metrics.items()}

    documents = {f"manifests/{name}.json": _json(made) for name, made in manifests.items()}
    documents["funnel.json"] = json.dumps(asdict(funnel), indent=1)
    if trends:
        documents["trends.json"] = json.dumps([row.model_dump() for row in trends.rows], indent=1)
    if trends and trends.changes:
        changes = [change.model_dump() for change in trends.changes]
        documents["changed-hashtags.json"] = json.dumps(changes, indent=1)
    if indexed:  # by reference: a copy of posts or vectors would outlive an erasure
        folder = state.workspace.portable(state.workspace.week(week).folder)
        places = {role: f"{folder}/{name}" for role, name in indexed.files.items()}
        documents["data-in-workspace.json"] = json.dumps(places, indent=1)
    return WeekRecord(
        week=week,
        parameters={"week": week, **_parameters(state, state.settings.knn.method.model_dump())},
        metrics=metrics,
        scores={method: scored.metrics for method, scored in scores.items()},
        calibration={name: got.calibration for name, got in scores.items() if got.calibration},
        trends=trends,
        documents=documents,
        flow_run=max(manifests.values(), key=lambda manifest: manifest.built_at).flow_run,
        is_pruned=pruned is not None,
    )


def curves(state: WorkspaceState) -> list[Curve]:
    found: dict[str, Curve] = {}
    for week in reversed(state.started_weeks):  # the newest score gives the parameters
        for method, scored in scores_of(state, week).items():
            if method not in found:
                setting = {"setting": METHODS[method].setting}
                parameters = _parameters(state, as_used_by(method, scored.parameters)) | setting
                found[method] = Curve(method, parameters, curve_colour(method, Setting.ADAPTED))
            found[method].points[week] = scored.metrics
    return list(found.values())


def as_used_by(method: str, parameters: Mapping[str, Value]) -> dict[str, Value | str]:
    """A method that is given no author shares `knn`'s options, but not the evidence of one."""
    if method != KNN_TEXT or "evidence" not in parameters:
        return dict(parameters)
    groups = [name for name in str(parameters["evidence"]).split(",") if name not in _OF_AN_AUTHOR]
    return {**parameters, "evidence": ",".join(groups)}


def model_digest(model: Trained) -> str:
    return digest(_json(model))


def is_mirrored(state: WorkspaceState) -> bool:
    """Whether MLflow was last seen holding just what the workspace now holds."""
    note = state.workspace.state("mirrored.digest")
    servers = find_servers(state.workspace)
    has_store = bool(servers.mlflow_api) or state.workspace.state("mlflow").exists()
    is_noted = has_store and note.exists()
    return is_noted and note.read_text() == _digest(state, servers)


@contextmanager
def noting_mirrored(state: WorkspaceState, servers: Servers) -> Iterator[None]:
    """Notes what was there before the block, which may miss what is written meanwhile."""
    before = _digest(state, servers)
    yield
    write_text(state.workspace.state("mirrored.digest"), before)
    write_text(state.workspace.state("mirrored.root"), str(state.workspace.root))


def has_moved(state: WorkspaceState) -> bool:
    """Since it was mirrored. The registered rankers name its folder."""
    note = state.workspace.state("mirrored.root")
    return note.exists() and note.read_text("utf-8") != str(state.workspace.root)


def _digest(state: WorkspaceState, servers: Servers) -> str:
    records = (week_record(state, week) for week in state.started_weeks)
    weeks = [record.digest for record in records if record]
    models = [model_digest(model) for model in stored_models(state.workspace).values()]
    where = state.settings.mlflow.model_dump(), servers.prefect_ui
    reports = reports_digest(state.workspace)
    return digest(weeks, models, reports, [asdict(curve) for curve in curves(state)], where)


def _parameters(state: WorkspaceState, method: dict[str, str | int | float]) -> dict[str, str]:
    settings = state.settings
    parameters = {
        **method,
        "encoder": settings.encoder.model,
        "encoder_revision": state.pin and state.pin.revision,
        "encoder_fingerprint": state.encoder,
        "max_tokens": settings.encoder.max_tokens,
        **settings.filter.model_dump(),
        **settings.search.model_dump(),
        **settings.evaluation.model_dump(),
    }
    return as_parameters(parameters)


def as_parameters(values: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value is not None}


def _share_of_reading(state: WorkspaceState, week: Week) -> float:
    """A file is read once for all its weeks, so its time is shared out by rows."""
    files = state.rows(week).values()
    return round(sum(file.seconds * file.kept[week] / sum(file.kept.values()) for file in files), 3)


def _json(manifest: Manifest) -> str:
    return manifest.model_dump_json(indent=1)
