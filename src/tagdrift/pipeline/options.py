"""The Ray cluster that builds weeks, if there is one."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

LOCAL = "local"


def _is_address(address: str) -> str:
    if address == LOCAL or re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{4,5}", address):
        return address
    raise ValueError(f'write "{LOCAL}", or the head node\'s host and port, as in "10.0.0.5:6379"')


class ClusterOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[cluster]` table of the settings. With no `address`, Ray is not used."""

    address: Annotated[str, AfterValidator(_is_address)] | None = None
    cpus_per_task: int = Field(4, ge=1)
    posts_per_part: int | None = Field(None, ge=1)

    def part_size(self, on_gpus: bool) -> int:
        """By default, enough work to outweigh the start of a worker."""
        return self.posts_per_part or (1_048_576 if on_gpus else 65_536)
