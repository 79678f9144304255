"""The password that `up` makes, who is shown it, and which servers are sent it."""

import os

import pytest
from prefect.settings import get_current_settings, temporary_settings
from support.workspaces import configure

from tagdrift.flows.policy import workspace_flow
from tagdrift.service.stack import Stack, kept_password, password_file
from tagdrift.tracking.servers import announced, mlflow_session


@pytest.mark.parametrize(
    "mishap",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(b"\xff" * 32),
        lambda path: path.chmod(0o644),
        lambda path: path.unlink() or path.mkdir(),
    ],
)
def test_it_lasts_until_it_is_lost_or_exposed(workspace, mishap):
    first = kept_password(workspace)
    assert kept_password(workspace) == first
    mishap(password_file(workspace))
    assert first != kept_password(workspace) == password_file(workspace).read_text()
    assert password_file(workspace).stat().st_mode & 0o777 == 0o600


def test_only_a_terminal_is_shown_it(workspace):
    stack, password = Stack(workspace), kept_password(workspace)
    prefect, mlflow, _ = stack.sign_in_help(on_terminal=True)
    assert prefect.endswith(f"tagdrift:{password}")
    assert mlflow.endswith(password)
    assert password not in str(stack.sign_in_help(on_terminal=False))


def test_a_chosen_one_is_used_and_never_shown(workspace):
    stack = Stack(configure(workspace, up__password="sesame"))
    assert stack.servers_in_use().credentials["PREFECT_API_AUTH_STRING"] == "tagdrift:sesame"
    assert {child.environment["TAGDRIFT_UP__PASSWORD"] for child in stack.server_children()} == {
        "sesame"
    }
    assert "sesame" not in str(stack.sign_in_help(on_terminal=True))
    assert not password_file(workspace).exists()


@pytest.mark.parametrize(
    ("api", "is_sent"),
    [
        ("http://127.0.0.1:4200/api", True),
        ("http://localhost:4200/api/", True),
        ("http://127.0.0.1:4201/api", False),
        ("http://prefect.test:4200/api", False),
    ],
)
def test_a_flow_that_is_called_signs_in_to_no_other_prefect(workspace, monkeypatch, api, is_sent):
    monkeypatch.setenv("TAGDRIFT_WORKSPACE", str(workspace.root))
    monkeypatch.setattr("prefect.Flow.__call__", lambda _: get_current_settings().api.auth_string)
    flow = workspace_flow("any", run_name="any")(lambda: None)
    with (
        announced(workspace, Stack(workspace).servers_in_use()),
        temporary_settings({"api.url": api}),
    ):
        sent = flow()
    assert (sent and sent.get_secret_value()) == (
        f"tagdrift:{kept_password(workspace)}" if is_sent else None
    )
    assert not get_current_settings().api.auth_string


def test_a_program_keeps_the_password_of_its_own_mlflow(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "theirs")
    with announced(workspace, Stack(workspace).servers_in_use()), mlflow_session(workspace):
        assert os.environ["MLFLOW_TRACKING_PASSWORD"] == kept_password(workspace)
    assert os.environ["MLFLOW_TRACKING_PASSWORD"] == "theirs"
    assert "MLFLOW_TRACKING_USERNAME" not in os.environ
