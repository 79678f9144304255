"""A period's texts, and the words in them."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import polars as pl

from tagdrift.posts.hashtags import composed
from tagdrift.posts.words import WORD

Texts = TypeVar("Texts", pl.Expr, pl.Series)

LONGEST_PASSAGE = 500  # characters

# A link or a mention is one token, so that no part of it is taken for a word.
_TOKEN = rf"https?://\S+|@\w+|{WORD}"
_UP_TO = rf".{{1,{LONGEST_PASSAGE}}}"
_PASSAGE = re.compile(rf"{_UP_TO}$|{_UP_TO}[.!?\u3002]\s|{_UP_TO}\s|{_UP_TO}", re.DOTALL)


@dataclass(frozen=True)
class Period:
    name: str
    texts: pl.DataFrame  # distinct `text`, with its `document`, and `author` and `handle` or null
    tokens: pl.DataFrame | None = None  # of the texts that are parsed: see `conllu.TOKENS`

    @classmethod
    def of(cls, name: str, texts: pl.DataFrame) -> Self:
        """A long text is cut into passages, so that all of it counts."""
        text = pl.col("text")
        is_long = text.str.len_chars() > LONGEST_PASSAGE
        numbered = _with_authors(texts).with_columns(text=composed(text)).with_row_index("place")
        long = numbered.filter(is_long)
        passages = pl.Series(map(_PASSAGE.findall, long["text"]), dtype=pl.List(pl.String))
        cut = pl.concat(
            [numbered.filter(~is_long), long.with_columns(text=passages).explode("text")]
        )
        kept = cut.sort("place", maintain_order=True).with_columns(text.str.strip_chars())
        return cls(
            name,
            kept.filter(text != "").unique("text", keep="first", maintain_order=True).drop("place"),
        )

    @classmethod
    def of_tokens(cls, name: str, tokens: pl.DataFrame) -> Self:
        """Sentences stay whole, as the tokens' offsets count in them."""
        firsts = tokens.unique("text", keep="first", maintain_order=True)["text", "document"]
        kept = tokens.join(firsts, on="document", how="semi").drop("document")
        return cls(name, _with_authors(firsts), kept)

    def __len__(self) -> int:
        return self.texts.height

    @cached_property
    def spaced(self) -> pl.Series:
        return spaced(self.texts["text"])

    @cached_property
    def vocabulary(self) -> pl.DataFrame:
        """Each `word`, and how many `texts` have it."""
        words = self.spaced.to_frame("word").lazy().select(distinct_words(pl.col("word")))
        counted = words.explode("word").drop_nulls().group_by("word").agg(texts=pl.len())
        return counted.collect(engine="streaming")


def _with_authors(texts: pl.DataFrame) -> pl.DataFrame:
    unknown = (name for name in ("author", "handle") if name not in texts)
    return texts.with_columns(pl.lit(None, pl.String).alias(name) for name in unknown)


def written_tokens(texts: pl.Series) -> pl.Series:
    return texts.str.extract_all(_TOKEN)


def spaced(texts: pl.Series) -> pl.Series:
    """In lower case with a space around each token, so that any word or phrase is a substring."""
    tokens = pl.col("text").str.extract_all(_TOKEN).list.join(" ").str.to_lowercase()
    frame = texts.to_frame("text").lazy().select(pl.format(" {} ", tokens))
    return frame.collect(engine="streaming").to_series()


def words_of(spaced_text: Texts) -> Texts:
    return spaced_text.str.extract_all(r"[^ ]+")


def distinct_words(spaced_text: pl.Expr) -> pl.Expr:
    return words_of(spaced_text).list.unique()
