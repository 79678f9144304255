"""Parsing with spaCy, which is an optional extra."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from tagdrift.errors import ModelError
from tagdrift.progress import progress_bar
from tagdrift.research.conllu import TOKENS
from tagdrift.research.periods import Period
from tagdrift.research.vocabulary import untagged
from tagdrift.trends.ranking import random_keys

MOST_TEXTS = 100_000  # parsed in a period
_STEM = 3  # letters, at least
_FUNCTION_WORDS, _ENOUGH_TOKENS = 0.08, 1_000  # English has five times that share
_UNUSED = ["ner", "entity_ruler", "senter"]


def parse(texts: Sequence[str], parser: str) -> pl.DataFrame:
    """`TOKENS`."""
    frames = [TOKENS.to_frame()]
    with progress_bar("Parsing", len(texts), "texts") as bar:
        for frame in pl.Series("text", texts, pl.String).to_frame().iter_slices(256):
            parses = list(_pipeline(parser).pipe(frame["text"], batch_size=32))
            rows = [
                (number, t.idx, t.idx + len(t), t.lemma_, t.pos_, str(t.morph), t.dep_)
                for number, parsed in enumerate(parses)
                for t in parsed
            ]
            found = pl.DataFrame(rows, {**TOKENS, "text": pl.Int64}, orient="row")
            frames.append(found.with_columns(frame["text"][found["text"]]))  # which copies no text
            if len(frames) == 2:  # early, as the rest may take minutes
                _check(found, sum(t.is_stop for parsed in parses for t in parsed), parser)
            bar.update(frame.height)
    return pl.concat(frames)


def has_grammar(tokens: pl.DataFrame) -> bool:
    return bool((tokens["relation", "features"] != "").to_numpy().any())


def _check(tokens: pl.DataFrame, function_words: int, parser: str) -> None:
    """A parser of another language would answer as surely, and at random."""
    remedy = "Set `change.parser` to a spaCy pipeline for their language, with a tagger and parser."
    if not has_grammar(tokens):
        raise ModelError(f"{parser} finds neither features nor relations in the texts.", remedy)
    is_judged = tokens.height >= _ENOUGH_TOKENS and _pipeline(parser).Defaults.stop_words
    if is_judged and function_words < _FUNCTION_WORDS * tokens.height:
        raise ModelError(f"The texts are not in the language of {parser}.", remedy)


def parsed_for(period: Period, words: Sequence[str], parser: str, seed: int) -> Period:
    """Parsing is slow, so only the texts that may have a form of one of the words are kept."""
    lemmas = {untagged(word).lower() for word in words}
    stems = [f" {lemma[: max(_STEM, len(lemma) - 2)]}" for lemma in lemmas]
    vocabulary = period.vocabulary["word"].filter(period.vocabulary["word"].str.len_chars() < 30)
    alone = _pipeline(parser).pipe(vocabulary, batch_size=512, disable=["parser"])
    irregular = [f" {parsed.text} " for parsed in alone if parsed[0].lemma_.lower() in lemmas]
    texts = period.texts["text"].filter(period.spaced.str.contains_any([*stems, *irregular]))
    drawn = texts[random_keys(texts.to_list(), seed).arg_sort()[:MOST_TEXTS]]
    return Period(period.name, period.texts, parse(drawn.to_list(), parser))


@lru_cache(maxsize=1)
def _pipeline(parser: str) -> Any:
    try:
        import spacy
    except ImportError:
        raise ModelError(
            "Parsing needs spaCy, which is not installed.",
            "In tagdrift's folder, run `pip install '.[grammar]'` or `./uvw sync --extra grammar`."
            " CoNLL-U files need no parser.",
        ) from None
    try:
        return spacy.load(parser, exclude=_UNUSED)
    except (OSError, ValueError, AttributeError, ImportError) as error:
        name = parser if re.fullmatch(r"\w+", parser) else "en_core_web_sm"
        raise ModelError(
            f"The parser {parser} is not installed, or cannot be loaded ({type(error).__name__}).",
            f"Run `python -m spacy download {name}`, or `conda install -c conda-forge"
            f" spacy-model-{name}`. Or set `change.parser` to a pipeline's folder.",
        ) from None
