"""How shards are built and searched."""

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

_QUANTISED_VERSION = 2  # raising it has the next run rebuild large weeks' shards, and no others


class SearchOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[search]` table of the settings."""

    exact_up_to: NonNegativeInt = 50_000
    shard_posts: PositiveInt = 1_000_000
    probe_share: float | None = Field(None, gt=0, le=1)  # by default, measured for each shard

    @property
    def identity(self) -> dict[str, object]:
        """For digests. In those that workspaces hold, the default share is written 0.1."""
        shares: dict[float | None, object] = {None: 0.1, 0.1: "set to 0.1"}
        return self.model_dump() | {"probe_share": shares.get(self.probe_share, self.probe_share)}

    def layout(self, posts: int) -> tuple[int, ...]:
        """What is built into a week's shards. The rest can change without a rebuild."""
        is_exact = min(posts, self.shard_posts) <= self.exact_up_to
        return self.exact_up_to, self.shard_posts, *([] if is_exact else [_QUANTISED_VERSION])
