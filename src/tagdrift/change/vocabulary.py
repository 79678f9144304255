"""Choosing the words to rank, and finding the texts that have them."""

import re
from collections.abc import Sequence

import polars as pl

from tagdrift.change.periods import Period, spaced

_MOST_NEWCOMERS = 40
_EXPECTED = 10  # uses at the other period's rate, for a word's absence to mean something
_PART_OF_SPEECH = re.compile(r"(?<=.)_(nn|vb)$")  # as in SemEval's lists


def untagged(word: str) -> str:
    return _PART_OF_SPEECH.sub("", word)


def forms_of(words: Sequence[str]) -> pl.DataFrame:
    """Each `form` that stands for a `word` in a spaced text."""
    pairs = [(word, form) for word in words for form in dict.fromkeys([word, untagged(word)])]
    forms = pl.DataFrame(pairs, {"word": pl.String, "form": pl.String}, orient="row")
    return forms.with_columns(form=spaced(forms["form"].str.normalize("NFC")))


def occurrences(period: Period, words: Sequence[str]) -> pl.DataFrame:
    """Each `word` with the `row` and `author` of each text that has it, and its `form` there."""
    forms = forms_of(words).filter(pl.col("form").str.strip_chars() != "")
    patterns = forms["form"].unique().to_list() or ["\n"]  # which no spaced text has
    found = (
        period.texts.lazy()
        .select("author", form=period.spaced)
        .with_row_index("row")
        .with_columns(pl.col("form").str.extract_many(patterns, overlapping=True).list.unique())
        .explode("form")
        .join(forms.lazy(), on="form")
    )
    return found.collect().sort("row", "form").unique(["word", "row"], keep="first")


def content_words(period: Period) -> pl.DataFrame:
    """The vocabulary less numbers, links, mentions and English function words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    word = pl.col("word")
    is_a_word = word.str.contains(r"^[\p{L}\p{M}]+$") & ~word.str.contains(r"^[a-z]{1,2}$")
    return period.vocabulary.filter(is_a_word & ~word.is_in(ENGLISH_STOP_WORDS))


def shared_words(earlier: Period, later: Period) -> pl.DataFrame:
    """Content words of both periods, by the `texts` that have them in the one where fewer do."""
    both = content_words(earlier).join(later.vocabulary, on="word")
    fewer = both.select("word", texts=pl.min_horizontal("texts", "texts_right"))
    return _commonest(fewer)


def newcomers(period: Period, other: Period, fewest: int) -> list[str]:
    """The commonest words of `period` that `other` lacks, or has fewer than `fewest` times."""
    both = content_words(period).join(other.vocabulary, on="word", how="left").fill_null(0)
    expected, found = pl.col("texts") / len(period) * len(other), pl.col("texts_right")
    striking = both.filter(found < fewest, expected >= _EXPECTED * (1 + found))
    return _commonest(striking)["word"].head(_MOST_NEWCOMERS).to_list()


def _commonest(vocabulary: pl.DataFrame) -> pl.DataFrame:
    return vocabulary.sort("texts", "word", descending=[True, False])
