"""Models in MLflow's registry, by reference: a copy of the weights would outlive an erasure."""

import json
import math

from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.pipeline.training.store import ADAPTED, Adapted, Trained, stored_models
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.records import model_digest
from tagdrift.tracking.servers import Servers
from tagdrift.tracking.store import DIGEST, ERASED, Experiment, Point, Run
from tagdrift.weeks import span

_REFERENCE = "reference"


def mirror_models(workspace: Workspace, servers: Servers) -> None:
    """A run and a registered version for each stored model, and none for one that has gone."""
    models = Experiment(workspace, servers, "models")
    runs, stored = models.runs(), stored_models(workspace)
    # An erasure keeps the training curves of the models that it removes, so it must come first.
    gone = () if ledger_manifest(workspace).pending else runs
    for name in sorted({*gone, *stored}):
        wanted = model_digest(stored[name]) if name in stored else None
        current = [run for run in runs.get(name, []) if run.data.tags.get(DIGEST, "") == wanted]
        for run in runs.get(name, []):
            if run not in current and ERASED not in run.data.tags:
                models.unregister(run)
                models.retire([run])
        if wanted and not current:
            _record(models, workspace, name, stored[name], servers)


def _record(
    models: Experiment, workspace: Workspace, name: str, model: Trained, servers: Servers
) -> None:
    reference = {
        **({"weeks": span(model.weeks)} if model.weeks else {}),
        "location": workspace.portable(workspace.model(name).location(model, "model")),
        "digest": model.files["model"].rpartition("-")[2],
    }
    described = model.model_dump(include={"method", "held_out", "device", "base_revision"})
    parameters = {**model.parameters, **described, **reference}
    tags = {"prefect.flow_run": servers.flow_run_link(model.flow_run)} if model.flow_run else {}
    run = models.start(
        name, {key: str(value) for key, value in parameters.items() if value is not None}, tags
    )
    models.log(run, _points(model, run))
    documents = {"location": json.dumps(reference), "manifest": model.model_dump_json(indent=1)}
    models.attach(run, {f"{_REFERENCE}/{name}.json": text for name, text in documents.items()})
    kind = (
        ADAPTED if isinstance(model, Adapted) else "encoder" if model.is_encoder else model.method
    )
    models.register(run, f"{workspace.settings.mlflow.experiment}-{kind}", _REFERENCE, reference)
    models.finish(run, model_digest(model))


def _points(model: Trained, run: Run) -> list[Point]:
    curves = {
        "seconds": [(0, model.seconds)],
        "posts": [(0, float(model.posts))],
        "loss": model.loss_curve,
    }
    if isinstance(model, Adapted):
        curves["validation_perplexity"] = [
            (n, math.exp(-score)) for n, score in model.validation_curve
        ]
        curves |= {f"dating_{name}": [(0, share)] for name, share in model.dating.items()}
        for name, gain in model.perplexity.items():
            curves[f"perplexity_{name}"] = [(0, gain.before), (model.best_step or 0, gain.after)]
    else:
        curves["validation_recall_at_5"] = model.validation_curve
    now = run.info.start_time
    return [(name, value, now, step) for name, curve in curves.items() for step, value in curve]
