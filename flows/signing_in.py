"""A program that reports to its workspace's `tagdrift up` is signed in to it unasked."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from prefect import Flow
from prefect.settings import get_current_settings
from pydantic import SecretStr

from tagdrift.errors import TagdriftError
from tagdrift.storage.workspace import Workspace, default_root
from tagdrift.tracking.servers import find_servers

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def sign_in() -> None:
    """Prefect has read its variables by now, so its settings themselves are changed."""
    api = get_current_settings().api
    with suppress(TagdriftError, OSError):  # a flow's run is the place to report these
        if api.url and (found := find_servers(Workspace.open(default_root())).login_at(api.url)):
            api.auth_string = SecretStr(found)


class _SigningIn(Flow[Parameters, Result]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        sign_in()  # the workspace may have been named, or `up` started, since the import
        return super().__call__(*args, **kwargs)


def workspace_flow(
    name: str, run_name: str | Callable[[], str], **hooks: Any
) -> Callable[[Callable[Parameters, Result]], Flow[Parameters, Result]]:
    return lambda work: _SigningIn(
        work, name=name, flow_run_name=run_name, persist_result=False, **hooks
    )


sign_in()  # a flow of the user's own starts before it calls any of ours
