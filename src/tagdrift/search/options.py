"""How shards are built and searched."""

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt


class SearchOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[search]` table of the settings."""

    exact_up_to: NonNegativeInt = 50_000
    shard_posts: PositiveInt = 1_000_000
    probe_share: float = Field(0.1, gt=0, le=1)

    @property
    def layout(self) -> tuple[int, int]:
        """The part that is built into shards. The rest can change without a rebuild."""
        return self.exact_up_to, self.shard_posts
