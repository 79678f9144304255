"""An MLflow that is not ours: its artifacts on S3, and each way in which it may say no."""

import os
import sys

import boto3
import pytest
import requests
from mlflow import MlflowClient
from mlflow.store.artifact.s3_artifact_repo import _cached_get_s3_client
from support.running import free_ports
from support.s3 import s3
from support.workspaces import configure

from tagdrift.tracking.catching_up import ignoring_outage
from tagdrift.tracking.servers import find_servers
from tagdrift.tracking.store import Experiment, embedded_store

CATCHES_UP = "The next run will catch it up."


@pytest.fixture
def bucket(monkeypatch):
    with s3() as server:
        others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        monkeypatch.setattr(os, "environ", others | server.variables)
        monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
        _cached_get_s3_client.cache_clear()
        yield server


def weeks_at(workspace, uri):
    workspace = configure(workspace, mlflow__tracking_uri=uri)
    return Experiment(workspace, find_servers(workspace), "weeks")


@pytest.fixture
def weeks(tracked, bucket):
    """As on a server that was started with --default-artifact-root s3://bucket."""
    uri, _ = embedded_store(tracked)
    MlflowClient(uri).create_experiment("tagdrift-weeks", "s3://bucket/weeks")
    return weeks_at(tracked, uri)


def warning_of(weeks, caplog):
    with ignoring_outage():
        weeks.attach(weeks.start("2021-W01", {}, {}), {"a.json": "1"})
    (warning,) = (record for record in caplog.records if record.name.startswith("tagdrift"))
    return warning.getMessage()


def test_artifacts_on_s3_are_written_read_and_erased(weeks, bucket):
    run = weeks.start("2021-W01", {}, {})
    weeks.attach(run, {"plots/a.svg": "<svg/>", "manifests/trends.json": "{}"})
    assert sorted(bucket.objects.values()) == [b"<svg/>", b"{}"]
    assert weeks.read(run, "manifests/trends.json") == "{}"
    assert (weeks.detach(run), bucket.objects) == (2, {})


FAULTS = {
    "Install boto3": lambda patch, _: patch.setitem(sys.modules, "boto3", None),
    "no credentials for S3": lambda *_: os.environ.pop("AWS_ACCESS_KEY_ID"),
    "InvalidAccessKeyId": lambda *_: os.environ.update(AWS_ACCESS_KEY_ID="another-dummy"),
    "AccessDenied": lambda patch, bucket: patch.setattr(bucket, "is_read_only", True),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_what_no_later_run_can_mend_is_named(weeks, bucket, monkeypatch, caplog, cause):
    FAULTS[cause](monkeypatch, bucket)
    warning = warning_of(weeks, caplog)
    assert cause in warning
    assert CATCHES_UP not in warning
    assert bool(weeks.runs()) == bucket.is_read_only


def test_a_refusal_by_googles_store_is_not_read_as_s3s(caplog):
    class ClientError(Exception):  # as in google.api_core, whose response is that of requests
        response = requests.Response()

    with ignoring_outage():
        raise ClientError
    assert "failed with ClientError" in caplog.text


@pytest.mark.parametrize(
    ("status", "remedy"),
    [
        (401, "MLFLOW_TRACKING_PASSWORD"),
        (404, "tracking_uri"),
        (503, CATCHES_UP),
        (None, CATCHES_UP),
    ],
)
def test_only_an_outage_is_left_to_the_next_run(
    workspace, server, monkeypatch, caplog, status, remedy
):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    server.script = [(status, b"No.", {})]
    port = server.server_port if status else free_ports(1)[0]
    warning = warning_of(weeks_at(workspace, f"http://ann:secret@127.0.0.1:{port}"), caplog)
    assert remedy in warning
    assert "secret" not in warning
