"""Choosing the words to rank, and finding the texts that have them."""

import re
from collections.abc import Sequence

import polars as pl

from tagdrift.research.periods import Period, spaced

_MOST_NEWCOMERS = 40
_EXPECTED = 10  # uses at the other period's rate, for a word's absence to mean something
_PART_OF_SPEECH = re.compile(r"(?<=.)_(nn|vb)$")  # as in SemEval's lists
_UNIVERSAL = {"nn": "NOUN", "vb": "VERB"}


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


def lemma_occurrences(period: Period, words: Sequence[str]) -> pl.DataFrame:
    """As `occurrences`, in a parsed period: by lemma, with the `start` and `end` of the first.

    A word with a tag must be that part of speech. Every word is also found just as it is written.
    """
    assert period.tokens is not None
    tags = {word: _UNIVERSAL[word[-2:]] for word in words if untagged(word) != word}
    rows = [(word, untagged(word), tags.get(word)) for word in words]
    wanted = pl.DataFrame(rows, dict.fromkeys(["word", "lemma", "tag"], pl.String), orient="row")
    lemma, tag, part = pl.col("lemma").str.to_lowercase(), pl.col("tag"), pl.col("part_of_speech")
    by_lemma = (
        period.tokens.with_columns(lemma)
        .join(wanted.with_columns(lemma.str.normalize("NFC")), on="lemma")
        .filter(tag.is_null() | (tag == part) | (part == ""))
        .join(period.texts.with_row_index("row"), on="text")
        .sort("row", "start")
    )
    by_form = occurrences(period, words).filter(
        ~pl.col("word").is_in(list(tags)) | pl.col("form").str.contains("_")
    )
    both = pl.concat([by_lemma["word", "row", "author", "start", "end"], by_form], how="diagonal")
    return both.unique(["word", "row"], keep="first", maintain_order=True)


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
