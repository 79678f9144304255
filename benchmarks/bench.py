"""The arguments of the `scale` benchmark, as its sections take them."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.corpus import generated_weeks

REAL_POSTS = "congress-2021.parquet"


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path
    scale: float
    encoder: str  # of the generated weeks
    real_workspace: Path | None

    @property
    def real_posts(self) -> Path:
        return (self.data / REAL_POSTS).resolve()

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def generated(self, posts: int, weeks: int) -> list[Path]:
        return generated_weeks(self.real_posts, self.scratch / "generated", posts, weeks)

    def folder(self, name: str) -> Path:
        """For a workspace. One of another scale or encoder is never taken for it."""
        return self.scratch / f"{name}-{Path(self.encoder).name}-{self.scale:g}"
