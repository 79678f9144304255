"""What a word is, in any script, and how a run of words is written as a hashtag."""

from collections.abc import Iterator

import polars as pl

LONGEST_TEXT = 2_000
MOST_WORDS = 6  # in a hashtag

# In scripts that put no space between words, each character counts as one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
WORD = rf"[{_UNSPACED}\p{{Extended_Pictographic}}]|[\w--[{_UNSPACED}]]+"


def words_of(text: pl.Expr) -> pl.Expr:
    """Each text's words, in order and in lower case."""
    return _normal(text).str.to_lowercase().str.extract_all(WORD)


def written_words(text: pl.Expr) -> pl.Expr:
    """As a hashtag would have them: in their own case, and with no apostrophe or dot inside."""
    return _normal(text).str.replace_all(r"\b['\u2019.]\b", "").str.extract_all(WORD)


def runs_of(words: list[str]) -> Iterator[tuple[str, int, int]]:
    """The key, less any underscore, of each short run of words, and where it starts and ends."""
    folded = [word.casefold().replace("_", "") for word in words]
    for first in range(len(words)):
        key = ""
        for end, word in enumerate(folded[first : first + MOST_WORDS], start=first + 1):
            key += word
            yield key, first, end


def spelling_in(text: str, key: str) -> str:
    """A hashtag that was made of the text's words, in their own case."""
    words = pl.select(written_words(pl.lit(text))).item().to_list()
    return next(("".join(words[a:b]) for run, a, b in runs_of(words) if run == key), key)


def _normal(text: pl.Expr) -> pl.Expr:
    return text.str.head(LONGEST_TEXT).str.normalize("NFKC")
