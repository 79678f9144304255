"""The moment before which posts may be seen, as an expression of a post's `created_at`."""

from datetime import UTC, datetime, timedelta

import polars as pl

WEEKLY = pl.col("created_at").dt.truncate("1w")
DAILY = pl.col("created_at").dt.truncate("1d")
LIVE = pl.col("created_at") - timedelta(seconds=60)
NEVER = pl.lit(datetime(9_000, 1, 1, tzinfo=UTC))  # the whole history may be seen
