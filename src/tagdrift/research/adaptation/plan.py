"""All that decides an adapted model. A mistake is found here, before torch is imported."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Self

import polars as pl

from tagdrift.digests import digest, texts_digest
from tagdrift.encoders.options import Pin
from tagdrift.errors import UsageError
from tagdrift.pipeline.pins import pin_transformer
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import ADAPTED, is_lost
from tagdrift.research.adaptation.options import AdaptOptions
from tagdrift.research.adaptation.splits import Split, split
from tagdrift.research.corpora import read_documents
from tagdrift.research.origins import Origin, has_same_posts, origins_of, weeks_of
from tagdrift.research.periods import Period
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


@dataclass(frozen=True)
class AdaptRequest:
    earlier: str
    later: str
    documents: Path | None = None
    words: Sequence[str] = ()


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
        periods = [origin.read(state) for origin in origins]
        if request.documents:
            if weeks_of(origins):
                raise UsageError("--documents is for text files.", "A post is its own document.")
            documents = read_documents(request.documents, settings.read.encoding)
            periods = list(map(_in_documents, periods, documents))
        splits = split(periods, settings.adapt.held_out)
        base = pin_transformer(workspace, settings.adapt.model, settings.adapt.max_tokens)
        texts = [digest_of(part) for held in splits for part in (held.train.texts, held.test)]
        options = settings.model_dump(
            include={"adapt": True, "change": {"words", "layers", "seed"}}
        )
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
