"""Prefect's own client asks its Cloud for no /admin/version, so nothing may need one."""

import os

import pytest
from prefect.settings import (
    PREFECT_API_KEY,
    PREFECT_API_URL,
    PREFECT_CLOUD_API_URL,
    temporary_settings,
)
from support.loopback import serving
from support.workspaces import configure

from tagdrift.errors import ServerError
from tagdrift.service.runtime import prefect_for

WORKSPACE = "/api/accounts/a/workspaces/w"


def cloud(method, path, headers, _body):
    if headers.get("Authorization") != "Bearer right":
        return 401, {"detail": "Invalid authentication credentials"}
    return (200, []) if (method, path) == ("POST", f"{WORKSPACE}/flows/filter") else (404, {})


def test_the_cloud_is_reached_with_its_key_and_a_wrong_key_is_named(workspace, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    with serving(cloud) as url:
        workspace = configure(workspace, prefect__api_url=url + WORKSPACE)
        where = {PREFECT_API_URL: url + WORKSPACE, PREFECT_CLOUD_API_URL: f"{url}/api"}
        with temporary_settings(where | {PREFECT_API_KEY: "right"}), prefect_for(workspace):
            pass
        with (
            temporary_settings(where | {PREFECT_API_KEY: "wrong"}),
            pytest.raises(ServerError, match="PREFECT_API_KEY"),
            prefect_for(workspace),
        ):
            pass
