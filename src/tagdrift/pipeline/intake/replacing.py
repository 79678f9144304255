"""Which of a file's stored rows a new reading of that file replaces."""

import polars as pl

from tagdrift.posts.identity import BY_TIME, BY_WORDING, keys_of

_KEYS = ["by_time", "by_wording", "by_content"]


def reading_keys(rows: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Hashes, so that a large file's keys fit in memory. A dropped row has only `by_time`."""
    has_text = pl.col("text").is_not_null()
    return keys_of(rows, zone).select(
        "is_bare",
        by_time=pl.struct(BY_TIME).hash(),
        by_wording=pl.when(has_text).then(pl.struct(BY_WORDING).hash()),
        # Under whatever id: the row was renumbered, or read while its id was half written.
        by_content=pl.when(has_text).then(
            pl.struct(pl.lit(rows["created_at"]), "writer", "text").hash()
        ),
        opening=pl.when(pl.col("is_bare") & has_text).then(
            pl.col("text").str.extract(r"^(\S*)").hash()
        ),
    )


def is_replaced(stored: pl.DataFrame, read: pl.DataFrame) -> pl.Series:
    """For each of the `reading_keys` that are `stored`."""
    if _is_another_export(stored, read):
        read = read.with_columns(pl.when(~pl.col("is_bare")).then("by_time"))
    is_found = (pl.col(key).is_in(read[key].drop_nulls().implode()) for key in _KEYS)
    return stored.select(pl.any_horizontal(is_found).fill_null(False)).to_series()


def _is_another_export(stored: pl.DataFrame, read: pl.DataFrame) -> bool:
    """Whether rows of one id and bare date are other posts, and not corrections.

    No one row tells. But a corrected file has mostly the texts that it had.
    """
    before, now = (keys.select("by_time", "opening").drop_nulls() for keys in (stored, read))
    met = before.join(now, on="by_time", how="semi")
    changed = met.join(now, on=["by_time", "opening"], how="anti")
    return changed.height > max(1, met.height / 2)
