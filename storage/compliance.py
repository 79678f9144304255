"""Where each platform's re-checks have got to. Losing it only makes them start over."""

from contextlib import suppress

from pydantic import BaseModel, TypeAdapter, ValidationError

from tagdrift.storage.atomic import write_text
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


class Place(BaseModel, frozen=True):
    week: Week
    offset: int  # among the week's ids, sorted: an id itself would outlive its erasure


_PLACES = TypeAdapter(dict[str, Place])


def read_places(workspace: Workspace, platform: str) -> dict[str, Place]:
    with suppress(FileNotFoundError, ValidationError):
        return _PLACES.validate_json(workspace.state(f"rechecks-{platform}.json").read_bytes())
    return {}


def save_places(workspace: Workspace, platform: str, places: dict[str, Place]) -> None:
    write_text(workspace.state(f"rechecks-{platform}.json"), _PLACES.dump_json(places).decode())
