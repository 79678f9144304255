"""All that decides an adapted model. A mistake is found here, before torch is imported."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import polars as pl

from tagdrift.digests import digest, texts_digest
from tagdrift.encoders.options import Pin
from tagdrift.errors import UsageError
from tagdrift.pipeline.pins import pin_transformer
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import ADAPTED, is_lost
from tagdrift.research.adaptation.options import AdaptOptions
from tagdrift.research.corpora import read_documents
from tagdrift.research.origins import Origin, has_same_posts, origins_of, weeks_of
from tagdrift.research.periods import Period
from tagdrift.storage.workspace import Workspace
from tagdrift.trends.ranking import random_keys
from tagdrift.weeks import Week

_FEWEST_DOCUMENTS = 20

_MOST_TO_VALIDATE = 100

_MOST_OF_A_DOCUMENT = 25  # texts that are scored, so that no single one decides

_TEST_SHARE, _VALIDATION_SHARE = 0.2, 0.1  # of the documents, at most


@dataclass(frozen=True)
class AdaptRequest:
    earlier: str
    later: str
    documents: Path | None = None
    words: Sequence[str] = ()


@dataclass(frozen=True)
class Split:
    """Text is set aside by whole documents, the same for every method, model and seed."""

    train: Period
    validation: pl.DataFrame  # rows of the period's texts
    test: pl.DataFrame


@dataclass(frozen=True)
class Plan:
    state: WorkspaceState
    origins: list[Origin]
    splits: list[Split]
    words: Sequence[str]
    base: Pin
    fingerprint: str

    @classmethod
    def of(cls, workspace: Workspace, request: AdaptRequest) -> Self:
        state, settings = WorkspaceState(workspace), workspace.settings
        if request.words and settings.adapt.method != "on-demand":
            raise UsageError("--words is for --method on-demand.", "Give both, or neither.")
        origins = origins_of(state, request.earlier, request.later)
        periods = [origin.read(state, request.words) for origin in origins]
        if request.documents:
            if weeks_of(origins):
                raise UsageError("--documents is for text files.", "A post is its own document.")
            documents = read_documents(request.documents, settings.read.encoding)
            periods = list(map(_in_documents, periods, documents))
        splits = split(periods, settings.adapt.held_out)
        base = pin_transformer(workspace, settings.adapt.model, settings.adapt.max_tokens)
        texts = [digest_of(part) for held in splits for part in (held.train.texts, held.test)]
        deciding: dict[str, Any] = {"adapt": True, "change": {"words", "layers", "seed"}}
        options = settings.model_dump(include=deciding)
        names = [origin.name for origin in origins]
        fingerprint = digest(texts, names, options, list(request.words), base.fingerprint)
        return cls(state, origins, splits, request.words, base, fingerprint)

    @property
    def options(self) -> AdaptOptions:
        return self.state.settings.adapt

    @property
    def name(self) -> str:
        return f"{ADAPTED}-{self.options.method}-{self.fingerprint[:8]}"

    @property
    def weeks(self) -> list[Week]:
        return weeks_of(self.origins)

    @property
    def labels(self) -> tuple[str, str]:
        pairs = zip(*map(_labels, self.origins), strict=True)
        distinct = ((first, second) for first, second in pairs if first != second)
        return self.options.labels or next(distinct, ("the past", "the present"))

    def is_current(self) -> bool:
        """An erasure may have taken some of its posts, or the model that it starts from."""
        has_base = not is_lost(self.state.workspace, self.options.model)
        return has_base and has_same_posts(self.state, self.weeks)

    def wanted(self) -> str | None:
        return self.fingerprint if self.is_current() else None


def digest_of(texts: pl.DataFrame) -> str:
    """With their authors, whom a model may read them by."""
    said = pl.concat_str("author", "handle", "text", separator="\n", ignore_nulls=True)
    return texts_digest(texts.select(said).to_series())


def _in_documents(period: Period, documents: pl.DataFrame) -> Period:
    """A line that is in none stays a document of its own."""
    line, first = pl.col("document"), pl.col("first_line")
    texts = period.texts.join_asof(documents, left_on="document", right_on="first_line")
    document = pl.when(line < first + pl.col("lines")).then(first).otherwise(line)
    return Period(period.name, texts.with_columns(document=document).drop(documents.columns))


def _labels(origin: Origin) -> tuple[str, str]:
    """What a prompt may call it, and a closer name in case the other period has the same."""
    if origin.weeks:
        middle = origin.weeks[len(origin.weeks) // 2].start + timedelta(days=3)
        return f"{middle:%B %Y}", f"{middle.day} {middle:%B %Y}"
    year = re.search(r"(?<![0-9])[12][0-9]{3}(?![0-9])", origin.name)
    stem = origin.name.partition(".")[0]
    return year[0] if year else stem, stem


def split(periods: Sequence[Period], held_out: int) -> list[Split]:
    """A text that is set aside in either period is trained on in neither."""
    parts = [_parts(period, held_out) for period in periods]
    aside = pl.concat(part["text"] for _, *others in parts for part in others).implode()
    found = []
    for period, (train, validation, test) in zip(periods, parts, strict=True):
        train = train.filter(~pl.col("text").is_in(aside))
        validation, test = _some(validation, _MOST_TO_VALIDATE), _some(test, held_out)
        found.append(Split(Period(period.name, train), validation, test))
    return found


def _some(texts: pl.DataFrame, count: int) -> pl.DataFrame:
    return texts.filter(pl.int_range(pl.len()).over("document") < _MOST_OF_A_DOCUMENT).head(count)


def _parts(period: Period, held_out: int) -> list[pl.DataFrame]:
    """The texts to train on, to validate on and to test on."""
    size = pl.len().clip(upper_bound=_MOST_OF_A_DOCUMENT)
    documents = period.texts.group_by("document").agg(pl.col("text").first(), size=size)
    if documents.height < _FEWEST_DOCUMENTS:
        raise UsageError(
            f"{period.name} has {documents.height} distinct documents, too few to split.",
            f"Give at least {_FEWEST_DOCUMENTS}, and thousands if you can.",
        )
    order = documents.sort(random_keys(documents["text"].to_list(), seed=0))

    def leading(among: pl.DataFrame, texts: int, share: float) -> pl.DataFrame:
        before = pl.col("size").cum_sum() - pl.col("size")
        return among.filter(before < texts).head(int(share * documents.height))

    test = leading(order, held_out, _TEST_SHARE)
    validation = leading(order[test.height :], _MOST_TO_VALIDATE, _VALIDATION_SHARE)
    train = order[test.height + validation.height :]

    return [
        period.texts.join(part, on="document", how="semi", maintain_order="left")
        for part in (train, validation, test)
    ]
