"""What a user asks about: words, phrases, and hashtags, which are written with their sign."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from tagdrift.posts.hashtags import HOLE, hashtag_key, without_hashtags
from tagdrift.research.periods import is_hashtag, spaced


def distinct_terms(given: Iterable[str]) -> list[str]:
    """The first spelling of each: Mask and mask are one word, and #mask is another."""
    terms = [re.sub("^\uff03", "#", term) for term in filter(None, map(str.strip, given))]
    forms = spaced(pl.Series(terms, dtype=pl.String).str.normalize("NFC"))
    first: dict[str, str] = {}
    for term, form in zip(terms, forms, strict=True):
        first.setdefault(hashtag_key(term) if is_hashtag(term) else form.strip() or term, term)
    return list(first.values())


def with_hashtags_kept(posts: pl.DataFrame, terms: Sequence[str]) -> pl.Series:
    """The posts' cleaned texts, but with the hashtags among `terms` where they were written.

    Each is spelt as its term is. One that a post has only as a label ends its text.
    """
    asked = {hashtag_key(term[1:]): term[1:] for term in terms if is_hashtag(term)}
    rows = posts["hashtags"].list.eval(pl.element().is_in(list(asked))).list.any().arg_true()
    texts = []
    for written, keys, spellings in posts[rows]["written", "hashtags", "spellings"].rows():
        text = written.replace(HOLE, " ")
        for key, spelling in zip(keys, spellings, strict=True):
            if key in asked:  # with another sign, so that cleaning leaves it
                kept = f" {HOLE}{asked[key]} "
                parts = re.split(rf"(?i)(?<![0-9a-z/&])[#\uff03]{re.escape(spelling)}(?!\w)", text)
                text = kept.join(parts) if parts[1:] else text + kept
        texts.append(text)
    cleaned = without_hashtags(pl.lit(pl.Series(texts, dtype=pl.String)))
    restored = pl.select(cleaned.str.replace_all(HOLE, "#")).to_series()
    return posts["text"].clone().scatter(rows, restored)
