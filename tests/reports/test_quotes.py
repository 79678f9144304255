from datetime import UTC, date, datetime

import polars as pl
import pytest

from tagdrift.reports.quotes import LONGEST_QUOTE, Quote, quotes_of, span_of


def posts(*rows):
    frame = pl.DataFrame(rows, {"author": pl.String, "written": pl.String}, orient="row")
    return frame.with_columns(created_at=datetime(2021, 2, 16, tzinfo=UTC))


def test_copies_of_a_message_are_quoted_once_and_as_written():
    found = quotes_of(
        posts(
            ("a", "It's time to #EndTheWait and open the new library https://t.example/1"),
            ("b", "@mayor It's time to #endthewait and open the new library, now! #Books"),
            ("a", "Three years of scaffolding. #EndTheWait"),
            ("c", "My children have never seen it open #ENDTHEWAIT"),
        ),
        "#endthewait",
    )
    assert [str(quote)[:12] for quote in found] == ["It's time to", "My children ", "Three years "]
    assert [quote.marked for quote in found] == ["#EndTheWait", "#ENDTHEWAIT", "#EndTheWait"]
    assert found[0].day == date(2021, 2, 16)


@pytest.mark.parametrize("place", [0, 3, 60, 149, 150])
def test_a_long_text_is_cut_between_words(place):
    words = [f"w{'o' * (number % 7)}rd" for number in range(150)]
    text = " ".join([*words[:place], "plane", *words[place:]])
    quote = Quote.of(text, *span_of("plane", text))
    assert quote.marked == "plane"
    assert LONGEST_QUOTE - 30 < len(str(quote)) <= LONGEST_QUOTE + 2
    assert f" {str(quote).strip('…')} " in f" {text} "
    assert (str(quote)[0] == "…", str(quote)[-1] == "…") == (place > 3, place < 149)


def test_a_script_without_spaces_is_cut_anywhere():
    text = "天" * 400 + "飞机" + "地" * 400
    quote = Quote.of(text, *span_of("飞机", text))
    assert (quote.before[-150:], quote.marked, quote.after[:150]) == (
        "天" * 150,
        "飞机",
        "地" * 150,
    )


@pytest.mark.parametrize(
    ("term", "text", "before"),
    [
        ("texas", "#Texas and Texas", "#Texas and "),
        ("#texas", "Texas #TexasStorm #TEXAS", "Texas #TexasStorm "),
        ("#strasse", "Zur \uff03Straße", "Zur "),
        ("new york", "In New-York", "In "),
    ],
)
def test_a_word_and_a_hashtag_are_told_apart(term, text, before):
    assert Quote.of(text, *span_of(term, text)).before == before
