"""A table's rows to raw posts, whether it came as CSV, Parquet, JSON objects or a data frame."""

import polars as pl

from tagdrift.posts.identity import id_in_url
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import first_reason
from tagdrift.sources.cells import as_posted, from_json, present, text_in, value_in
from tagdrift.sources.columns import Header
from tagdrift.sources.lists import hashtag_list, label_list, unglued
from tagdrift.sources.normalize import NO_OWN_ID
from tagdrift.sources.post_ids import snowflake_time

# Spreadsheets write truth values in their own language.
_TRUE = r"(?i)^(true|t|yes|y|wahr|vrai|verdadero|verdadeiro|vero|waar|prawda|истина)$"
_REPOST_KIND = r"""(?i)(^|\btype["']?\s*[:=]\s*["']?)(retweet|repost)(ed)?\b"""
_NOT_PUBLIC = r"(?i)^(unlisted|private|direct|followers|friends|mutual|only.?(me|you)|self)"
_HANDLES = "screen_name|username|handle"
_ONE_OR_ZERO = {"1": "true", "1.0": "true", "0": "false", "0.0": "false"}
_QUOTED_POST = r"(?s)« @?[\w.:-]+: .* — https?://\S+ »"  # which minet writes into the text


def raw_posts_of(batch: pl.DataFrame, header: Header, first_line: int = 1) -> pl.DataFrame:
    """One for each row of a frame whose columns have any types."""
    table = pl.DataFrame(
        batch[name].alias(field)
        if field == "time" and isinstance(batch[name].dtype, pl.Datetime)
        else as_text(batch[name]).alias(field)
        for field, name in header.matches
    )
    lines = pl.int_range(first_line, first_line + len(table))
    return from_table(table.with_columns(line=lines, dropped=None), header)


def as_text(column: pl.Series) -> pl.Series:
    """As a CSV file would hold it, with lists and objects as JSON."""
    if not column.dtype.is_nested():
        return column.cast(pl.String)
    cell = pl.col("cell")
    encoded = pl.struct(cell).struct.json_encode().str.strip_prefix('{"cell":').str.head(-1)
    written = column.to_frame("cell").select(pl.when(cell.is_not_null()).then(encoded))
    return written.to_series().replace("[]", None).alias(column.name)


def from_table(table: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Raw posts from a frame with a column for each field of `header`, `line` and `dropped`."""

    def cell(field: str) -> pl.Expr:
        return present(pl.col(field)) if field in table else pl.lit(None, pl.String)

    def is_true(field: str) -> pl.Expr:
        return cell(field).replace(_ONE_OR_ZERO).str.contains(_TRUE)

    guess = header.guess
    if guess.is_json_text and "text" in table:
        table = table.with_columns(from_json(table["text"]))
    written = (field for field in ("text", "long_text", "hashtags") if field in table)
    table = table.with_columns(as_posted(table[field]) for field in written)
    if "long_text" in table:
        table = table.with_columns(text_in(table["long_text"]))
    user = cell("author")
    author = pl.when(user.str.starts_with("{")).then(value_in(user, _HANDLES)).otherwise(user)
    post_id, time = cell("id" if "id" in table else "url"), cell("time")
    if guess.derives_ids:
        post_id = pl.lit(NO_OWN_ID)
    author_id = pl.coalesce(cell("author_id"), value_in(user, "id|id_str|did"))
    written_text = pl.when(pl.col("text").str.contains(r"\S")).then("text")
    text = written_text if "text" in table else cell("text")
    has_labels = guess.rule == "labels" and "hashtags" in table
    listed = pl.col("hashtags") if has_labels else cell("hashtags")
    tags = pl.when(cell("long_text").is_null()).then(listed)
    if table.schema.get("time", pl.String) != pl.String:
        time = pl.col("time")
    elif "clock" in table:
        day = time.str.replace(r"[ T]0?0:00(:00(\.0+)?)?$", "")  # a date saved as a time
        is_split = cell("clock").str.contains(r"^\d\d?:\d\d") & ~day.str.contains(r":|^\d{9}")
        time = pl.when(is_split).then(day + " " + cell("clock")).otherwise(time)
    if header.is_twint:  # its times are the collector's, in a zone that it names ambiguously
        issued = snowflake_time(pl.coalesce(id_in_url(cell("url")), post_id))
        time = pl.coalesce(issued.dt.to_string("%+"), time.cast(pl.String))
    if guess.rule != "labels":
        text = unglued(text, guess.has_glued_links)
    text = text.str.replace(_QUOTED_POST, "")
    if header.is_twarc_csv and not guess.is_json_text:
        text = text.str.replace_all(r"\n", "\n", literal=True)
    if header.is_rtweet:
        post_id, author_id = (id_.str.replace(r"^x(\d+)$", "$1") for id_ in (post_id, author_id))

    is_repost = (
        is_true("is_repost")
        | cell("is_original").str.contains(r"(?i)^(false|0|否)$")
        | cell("retweet").str.contains(_TRUE)  # elsewhere than in twint, a count
        | cell("repost_of").str.contains(r"(?i)^(0|-1|false|x?NA)$").not_()
        | cell("kind").str.contains(_REPOST_KIND)
    )
    is_hidden = cell("visibility").str.contains(_NOT_PUBLIC)
    is_hidden |= value_in(user, "protected").str.contains(_TRUE)
    reasons = {
        Reason.NOT_A_POST: cell("kind").str.contains(r"^snscrape\..*(Ref|Tombstone|User)$"),
        Reason.NOT_PUBLIC: is_true("protected") | is_hidden,
        Reason.REPOST: is_repost | text.str.contains(r"^\s*RT @"),
    }
    raw_posts = table.lazy().select(
        "line",
        id=post_id,
        url=cell("url"),
        time=time,
        text=pl.coalesce(cell("long_text"), text),
        author=author,
        author_id=author_id,
        tags=pl.coalesce(cell("long_hashtags"), tags),
        escaped=pl.lit(True),
        rule=pl.lit(guess.rule),
        is_list_checked=pl.lit(guess.checks_list),
        dropped=pl.coalesce("dropped", first_reason(reasons)),
    )
    frame = raw_posts.collect()
    if guess.rule == "labels":
        labels = label_list(frame["tags"], guess.label_separator, guess.blanks)
        return frame.with_columns(tags=labels)
    return frame.with_columns(tags=hashtag_list(frame["tags"]))
