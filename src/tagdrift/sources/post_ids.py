"""Ids stay text. These read them out of cells, notice lost digits, and derive missing ones."""

from hashlib import blake2b

import polars as pl

DERIVED_ID = r"^d-[0-9a-f]{16}$"

_X_EPOCH_MS = 1_288_834_974_657
_FIRST_SNOWFLAKE = 30_000_000_000  # ids were counted up to here, until November 2010

_EXPONENT = r"^[0-9](?:[.,][0-9]+[eE]\+?|[eE]\+)[0-9]{1,2}$"
_GROUPED = r"^[0-9]{1,3}(?:[,.'\s][0-9]{3}){2,}$"


def snowflake_time(post_id: pl.Expr) -> pl.Expr:
    """When X gave out the id, or null if it is too old to say."""
    number = post_id.cast(pl.UInt64, strict=False)
    milliseconds = (number // (1 << 22)).cast(pl.Int64) + _X_EPOCH_MS
    moment = (milliseconds * 1000).cast(pl.Datetime("us", "UTC"))
    return pl.when(number >= _FIRST_SNOWFLAKE).then(moment)


def snowflake_milliseconds(post_id: str) -> int | None:
    """`snowflake_time` of one id, as Unix milliseconds."""
    number = int(post_id) if post_id.isdecimal() and len(post_id) <= 20 else 0
    return (number >> 22) + _X_EPOCH_MS if number >= _FIRST_SNOWFLAKE else None


def without_formatting(ids: pl.Series) -> pl.Series:
    """Without what a spreadsheet adds to a number, or a person adds to keep it as text."""
    if not ids.str.contains(r"^['=]|^[0-9]+[^0-9]").any():
        return ids
    cell = pl.col("id")
    bare = cell.str.replace(r"""^(?:'|=")([0-9]+)["']?$|^([0-9]{1,15})[.,]0+$""", "$1$2")
    digits = cell.str.replace(r"[eE].*", "").str.replace_all(r"[^0-9]", "")
    exponent = cell.str.extract(r"[eE]\+?([0-9]+)$").cast(pl.Int64, strict=False)
    is_whole = cell.str.contains(_EXPONENT) & (digits.str.len_bytes() == exponent + 1)
    has_all_digits = cell.str.contains(_GROUPED) | (is_whole & (exponent < 15))
    frame = pl.DataFrame({"id": ids})
    return frame.select(pl.when(has_all_digits).then(digits).otherwise(bare)).to_series()


def is_rounded(cell: pl.Expr) -> pl.Expr:
    """Whether an id has been through a float, which holds 15 digits."""
    return cell.str.contains(rf"{_EXPONENT}|^[0-9]{{16,}}[.,]0+$")


def looks_cut(cell: pl.Expr) -> pl.Expr:
    """Whether a long id has only zeros past the 15 digits that a spreadsheet keeps."""
    return cell.str.contains(r"^[0-9]{15}0{3,}$")


def derived_ids(posts: pl.DataFrame) -> pl.Series:
    """From each row's `time`, `author` and `text`. Ledgers hold these, so they may never change.

    Day and month count in either order, so that correcting `read.date_order` changes no id.
    """
    time = pl.col("time").dt
    name = pl.format(
        "{} {} {}\0{}\0{}",
        time.strftime("%Y %T"),
        pl.min_horizontal(time.day(), time.month()),
        pl.max_horizontal(time.day(), time.month()),
        pl.col("author").fill_null("").str.normalize("NFC").str.to_lowercase(),
        pl.col("text").fill_null("").str.replace_all(r"\s+", " "),
    )
    names = posts.select(name.fill_null("").cast(pl.Binary)).to_series().to_list()
    ids = [f"d-{blake2b(name, digest_size=8).hexdigest()}" for name in names]
    return pl.Series(ids, dtype=pl.String)
