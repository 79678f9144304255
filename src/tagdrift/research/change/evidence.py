"""What a reader judges a change by: usages as they were written, and the words beside them."""

import polars as pl

from tagdrift.reports.quotes import Quote, distinct_messages, span_of
from tagdrift.research.periods import distinct_words, spaced, untagged

_QUOTES, _NEIGHBOURS = 3, 8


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


def companions(word: str, usages: pl.DataFrame, vocabulary: pl.DataFrame, texts: int) -> list[str]:
    """The words that share its texts most above their usual rate."""
    beside = usages.select(word=distinct_words(pl.lit(spaced(usages["text"])))).explode("word")
    own = untagged(word).lower().split()
    together, usual = pl.col("len") / usages.height, pl.col("texts") / texts
    counted = beside.group_by("word").len().join(vocabulary, on="word")
    found = counted.filter(pl.col("len") > 1, together > usual, ~pl.col("word").is_in(own))
    excess = together * (together / usual).log()
    return found.sort(-excess, "word")["word"].head(_NEIGHBOURS).to_list()
