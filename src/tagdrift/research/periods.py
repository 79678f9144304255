"""A period's texts, the words in them, and the texts that have a word."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import polars as pl

from tagdrift.posts.hashtags import composed, hashtag_key
from tagdrift.posts.words import WORD

Texts = TypeVar("Texts", pl.Expr, pl.Series)

LONGEST_PASSAGE = 500  # characters

# A link, a mention or a hashtag is one token, so that no part of it is taken for a word.
_TOKEN = rf"https?://\S+|@\w+|\B#\w*\p{{L}}\w*|{WORD}"

# What a post has, and a line of a file has not.
OF_A_POST = pl.Schema(
    dict.fromkeys(["author", "handle", "written"], pl.String())
    | {"created_at": pl.Datetime("us", "UTC"), "hashtags": pl.List(pl.String)}
)

_UP_TO = rf".{{1,{LONGEST_PASSAGE}}}"

_PASSAGE = re.compile(rf"{_UP_TO}$|{_UP_TO}[.!?\u3002]\s|{_UP_TO}\s|{_UP_TO}", re.DOTALL)

_MOST_NEWCOMERS = 40

_EXPECTED = 10  # uses at the other period's rate, for a word's absence to mean something

_PART_OF_SPEECH = re.compile(r"(?<=.)_(nn|vb)$")  # as in SemEval's lists

_UNIVERSAL = {"nn": "NOUN", "vb": "VERB"}


@dataclass(frozen=True)
class Period:
    name: str
    texts: pl.DataFrame  # distinct `text`, with its `document`, and `OF_A_POST` or nulls
    tokens: pl.DataFrame | None = None  # of the texts that are parsed: see `corpora.TOKENS`

    @classmethod
    def of(cls, name: str, texts: pl.DataFrame) -> Self:
        """A long text is cut into passages, so that all of it counts."""
        text = pl.col("text")
        is_long = text.str.len_chars() > LONGEST_PASSAGE
        numbered = as_posts(texts).with_columns(text=composed(text)).with_row_index("place")
        long = numbered.filter(is_long)
        passages = pl.Series(map(_PASSAGE.findall, long["text"]), dtype=pl.List(pl.String))
        cut = long.with_columns(text=passages).explode("text")
        ordered = pl.concat([numbered.filter(~is_long), cut]).sort("place", maintain_order=True)
        kept = ordered.with_columns(text.str.strip_chars()).filter(text != "")
        return cls(name, kept.unique("text", keep="first", maintain_order=True).drop("place"))

    @classmethod
    def of_tokens(cls, name: str, tokens: pl.DataFrame) -> Self:
        """Sentences stay whole, as the tokens' offsets count in them."""
        firsts = tokens.unique("text", keep="first", maintain_order=True)["text", "document"]
        kept = tokens.join(firsts, on="document", how="semi").drop("document")
        return cls(name, as_posts(firsts), kept)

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


def as_posts(texts: pl.DataFrame) -> pl.DataFrame:
    unknown = (name for name in OF_A_POST if name not in texts)
    return texts.with_columns(pl.lit(None, OF_A_POST[name]).alias(name) for name in unknown)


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


def untagged(word: str) -> str:
    return _PART_OF_SPEECH.sub("", word)


def is_hashtag(term: str) -> bool:
    return term.startswith("#")


def forms_of(words: Sequence[str]) -> pl.DataFrame:
    """Each `form` that stands for a `word` in a spaced text."""
    pairs = [(word, form) for word in words for form in dict.fromkeys([word, untagged(word)])]
    forms = pl.DataFrame(pairs, {"word": pl.String, "form": pl.String}, orient="row")
    return forms.with_columns(form=spaced(forms["form"].str.normalize("NFC")))


def occurrences(period: Period, words: Sequence[str]) -> pl.DataFrame:
    """Each `word` with the `row` and `author` of each text that has it, and its `form` there."""
    forms = forms_of(words).filter(pl.col("form").str.strip_chars() != "")
    patterns = forms["form"].unique().to_list() or ["\n"]  # which no spaced text has
    keys = {word: hashtag_key(word[1:]) for word in words if is_hashtag(word)}
    key = pl.col("word").replace_strict(keys, default=None, return_dtype=pl.String)
    # A form drops signs: #c++ has that of #c, and #2021 that of the number. A line has no key.
    is_tagged = pl.col("hashtags").list.contains(key).fill_null(pl.col("form").str.contains("^ #"))
    found = (
        period.texts.lazy()
        .select("author", "hashtags", form=period.spaced)
        .with_row_index("row")
        .with_columns(pl.col("form").str.extract_many(patterns, overlapping=True).list.unique())
        .explode("form")
        .join(forms.lazy(), on="form")
        .filter(key.is_null() | is_tagged)
        .drop("hashtags")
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
    is_as_written = ~pl.col("word").is_in(list(tags)) | pl.col("form").str.contains("_")
    by_form = occurrences(period, words).filter(is_as_written)
    both = pl.concat([by_lemma["word", "row", "author", "start", "end"], by_form], how="diagonal")
    return both.unique(["word", "row"], keep="first", maintain_order=True)


def content_words(period: Period) -> pl.DataFrame:
    """The vocabulary less numbers, links, mentions and English function words."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    word = pl.col("word")
    is_a_word = word.str.contains(r"^\p{L}[\p{L}\p{M}]*$") & ~word.str.contains(r"^[a-z]{1,2}$")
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
