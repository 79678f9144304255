"""What MLflow holds, read with its own client."""

from mlflow import MlflowClient


def client_of(workspace):
    return MlflowClient(f"sqlite:///{workspace.state('mlflow')}/mlflow.db")


def active_runs(client, experiment):
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    by_name = {run.info.run_name: run for run in runs}
    assert len(by_name) == len(runs), "two active runs share a name"
    return by_name


def curve_of(client, method="knn"):
    run = active_runs(client, "tagdrift-curves")[method]
    points = client.get_metric_history(run.info.run_id, "recall_at_5")
    return sorted((point.step, point.value) for point in points)
