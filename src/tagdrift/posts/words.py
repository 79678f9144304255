"""What a word is, in any script, and how a run of words is written as a hashtag."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from unicodedata import normalize

import polars as pl

from tagdrift.posts.hashtags import EMOJI, HOLE, hashtag_key

LONGEST_TEXT = 2_000
MOST_WORDS = 7  # in a hashtag

# In scripts that put no space between words, each character counts as one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
WORD = rf"[{_UNSPACED}]|{EMOJI}|[\w--[{_UNSPACED}]]+"

_ACCENTS = re.compile(r"[\u0300-\u036f\u064b-\u065f]")  # and Arabic's vowel marks
# Unicode does not split these letters into a plain one and a mark.
_FOLDS = str.maketrans({"_": "", "ß": "ss", "ς": "σ", "\u0131": "i", "ł": "l", "ø": "o", "đ": "d"})


def words_of(text: pl.Expr) -> pl.Expr:
    """Each text's words, in order and in lower case."""
    return _normal(text).str.to_lowercase().str.extract_all(WORD)


def tokens_of(text: pl.Expr) -> pl.Expr:
    """Words as written, mentions, and the punctuation that ends a phrase. U.S. is one word."""
    plain = _normal(text).str.replace_all(
        r"([A-Z])\.([A-Z])\.|(?-u:\b)\.(?-u:\b)|[_\ufe0e\ufe0f]", "$1$2"
    )
    return plain.str.extract_all(rf"@\w+|{WORD}|[.,!?;:()\"\u201c\u201d\u2014\u3001\u3002{HOLE}]")


@lru_cache(maxsize=2**17)
def folded(word: str) -> str:
    """What words and hashtags are compared by: no case, accent or underscore."""
    bare = normalize("NFC", _ACCENTS.sub("", normalize("NFD", word)))
    return bare.lower().translate(_FOLDS)


def spelling_in(words: Sequence[str], key: str) -> str | None:
    """A hashtag that is made of a text's tokens, in their own case."""
    for first in range(len(words)):
        for run in accumulate(words[first : first + MOST_WORDS]):
            if (start := hashtag_key(run)) == key:
                return run
            if not key.startswith(start):
                break
    return None


def word_starts(spelling: str) -> list[int]:
    """Where a hashtag's words start, but for its first. None may show, as in #mondaymood."""
    return [
        at
        for at, (left, letter) in enumerate(pairwise(spelling), 1)
        if letter.isalnum()
        if not left.isalnum()
        or left.isdigit() != letter.isdigit()
        or (letter.isupper() and (left.islower() or spelling[at + 1 : at + 2].islower()))
    ]


def _normal(text: pl.Expr) -> pl.Expr:
    return text.str.head(LONGEST_TEXT).str.normalize("NFKC")
