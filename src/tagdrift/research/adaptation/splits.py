"""Setting text aside by whole documents, the same for every method, model and seed."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tagdrift.errors import UsageError
from tagdrift.research.periods import Period
from tagdrift.trends.ranking import random_keys

_FEWEST_DOCUMENTS = 20
_MOST_TO_VALIDATE = 100
_MOST_OF_A_DOCUMENT = 25  # texts that are scored, so that no single one decides
_TEST_SHARE, _VALIDATION_SHARE = 0.2, 0.1  # of the documents, at most


@dataclass(frozen=True)
class Split:
    train: Period
    validation: pl.DataFrame  # rows of the period's texts
    test: pl.DataFrame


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


def _parts(period: Period, held_out: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    documents = period.texts.group_by("document").agg(
        pl.col("text").first(), size=pl.len().clip(upper_bound=_MOST_OF_A_DOCUMENT)
    )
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

    def texts_of(part: pl.DataFrame) -> pl.DataFrame:
        return period.texts.join(part, on="document", how="semi", maintain_order="left")

    return texts_of(train), texts_of(validation), texts_of(test)
