"""Usages, quoted as they were written."""

import polars as pl

from tagdrift.reports.quotes import Quote, distinct_messages, span_of

_QUOTES = 3


def quoted(usages: pl.DataFrame) -> list[Quote]:
    """The first few with different messages. One from a file has no other text than its `text`."""
    posts = usages.with_columns(written=pl.coalesce("written", "text"))
    chosen = distinct_messages(posts, _QUOTES)["written", "text", "start", "end", "created_at"]
    return [
        Quote.of(written, *span_of(text[start:end], written), moment.date())
        if moment
        else Quote.of(text, start, end)
        for written, text, start, end, moment in chosen.rows()
    ]


def quotes_table(rows: list[tuple[str, str, Quote]]) -> pl.DataFrame:
    """From each quote with its word and its period."""
    schema = pl.Schema({"word": pl.String, "period": pl.String, "day": pl.Date, "text": pl.String})
    cells = [(word, period, quote.day, str(quote)) for word, period, quote in rows]
    return pl.DataFrame(cells, schema, orient="row")
