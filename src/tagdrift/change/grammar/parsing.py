"""Parsing with spaCy, which is an optional extra."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import polars as pl

from tagdrift.change.periods import Period, lots
from tagdrift.change.vocabulary import untagged
from tagdrift.errors import ModelError
from tagdrift.progress import progress_bar
from tagdrift.sources.conllu import TOKENS

MOST_TEXTS = 100_000  # parsed in a period
_STEM = 3  # letters, at least
_UNUSED = ["ner", "entity_ruler", "senter"]


def parse(texts: Sequence[str], parser: str) -> pl.DataFrame:
    """`TOKENS`."""
    frames = [TOKENS.to_frame()]
    with progress_bar("Parsing", len(texts), "texts") as bar:
        for chunk in pl.Series(texts, dtype=pl.String).to_frame().iter_slices(256):
            parses = _pipeline(parser).pipe(chunk.to_series(), batch_size=32)
            rows = [
                (text, t.idx, t.idx + len(t), t.lemma_, t.pos_, str(t.morph), t.dep_)
                for text, parsed in zip(chunk.to_series(), parses, strict=True)
                for t in parsed
            ]
            frames.append(pl.DataFrame(rows, TOKENS, orient="row"))
            bar.update(chunk.height)
    tokens = pl.concat(frames)
    if texts and (tokens["relation", "features"] == "").to_numpy().all():
        raise ModelError(
            f"{parser} finds neither features nor relations.",
            "Set `change.parser` to a spaCy pipeline with a tagger and a parser.",
        )
    return tokens


def parsed_for(period: Period, words: Sequence[str], parser: str, seed: int) -> Period:
    """Parsing is slow, so only the texts that may have a form of one of the words are kept."""
    lemmas = {untagged(word).lower() for word in words}
    stems = [f" {lemma[: max(_STEM, len(lemma) - 2)]}" for lemma in lemmas]
    vocabulary = period.vocabulary["word"].filter(period.vocabulary["word"].str.len_chars() < 30)
    alone = _pipeline(parser).pipe(vocabulary, batch_size=512, disable=["parser"])
    irregular = [f" {each.text} " for each in alone if each[0].lemma_.lower() in lemmas]
    texts = period.texts["text"].filter(period.spaced.str.contains_any([*stems, *irregular]))
    drawn = texts[lots(texts.to_list(), seed).arg_sort()[:MOST_TEXTS]]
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
