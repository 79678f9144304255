"""The methods that a study compares, under the workspace's settings or the paper's."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Literal, cast, get_args

from tagdrift.digests import digest
from tagdrift.evaluation.options import YARDSTICK
from tagdrift.methods import registry
from tagdrift.methods.options import (
    KNN_METHODS,
    BaselineOptions,
    KnnOptions,
    MethodOptions,
    PaperRanker,
)
from tagdrift.research.study.options import METHODS, NEURAL_METHODS, Preset
from tagdrift.settings.schema import Settings

Part = Literal["methods", "daily", "live", "ranking", "deletion", "encoders"]

SERVED = "served"  # stands for the workspace's own encoder, whose vectors are already made
DELETED_SHARES = (0.017, 0.2, 0.5, 0.8)


@dataclass(frozen=True)
class Entrant:
    """A method, or a variation of the yardstick for one part of the report."""

    name: str
    part: Part
    options: MethodOptions
    encoder: str | None = None
    deleted: float = 0  # the share of its training posts

    @property
    def method(self) -> registry.Method:
        return registry.METHODS[self.name if self.name in METHODS else YARDSTICK]

    @property
    def job(self) -> str:
        """Entrants that search the same vectors share a job, and so one search."""
        if self.encoder is None:
            return self.name
        return "knn" if self.encoder == SERVED else f"knn-{_slug(self.encoder)}"


@dataclass(frozen=True)
class StudyRecipe:
    methods: Mapping[str, MethodOptions]
    encoder: str  # the yardstick's
    unit_length: bool  # of the vectors that the study makes itself
    neighbours: tuple[int, ...]
    encoders: tuple[str, ...]
    encoder_buckets: int | None
    max_posts: int | None

    def baseline(self, name: str) -> BaselineOptions:
        return cast(BaselineOptions, self.methods[name])

    @cached_property
    def entrants(self) -> list[Entrant]:
        """All that the report can show. A run takes some of them."""
        yardstick, encoder = cast(KnnOptions, self.methods[YARDSTICK]), self.encoder
        searched = {YARDSTICK: encoder, **dict.fromkeys(KNN_METHODS, SERVED)}
        found = []
        for name in METHODS:
            method = registry.METHODS[name]
            part = cast(Part, method.protocol if method.sees_own_week else "methods")
            found.append(Entrant(name, part, self.methods[name], searched.get(name)))
        sizes = sorted({*self.neighbours, yardstick.neighbours})
        for ranker, k in product(get_args(PaperRanker), sizes):
            options = yardstick.model_copy(update={"ranker": ranker, "neighbours": k})
            found.append(Entrant(f"{ranker}-{k}", "ranking", options, encoder))
        for share in DELETED_SHARES:
            name = f"deleted-{share * 1000:.0f}"
            found.append(Entrant(name, "deletion", yardstick, encoder, share))
        for other in dict.fromkeys([SERVED, *NEURAL_METHODS, *self.encoders]):
            if other != encoder:
                found.append(Entrant(f"encoder-{_slug(other)}", "encoders", yardstick, other))
        return found


def recipe_of(settings: Settings, preset: Preset) -> StudyRecipe:
    study = settings.study
    methods = {name: settings.options_of(name) for name in METHODS}
    if preset == "default":
        return StudyRecipe(
            methods=methods,
            encoder=SERVED,
            unit_length=True,
            neighbours=study.neighbours,
            encoders=study.encoders,
            encoder_buckets=study.encoder_buckets,
            max_posts=settings.evaluation.max_posts,
        )
    training = {
        "model": study.paper.model,
        "epochs": study.paper.epochs,
        "learning_rate": 3e-5,
        "batch_size": 36,
        "max_posts": 10**9,  # all of them
    }
    for name in NEURAL_METHODS:
        methods[name] = type(settings.baselines[name]).model_validate(training)
    methods[YARDSTICK] = KnnOptions(ranker="frequency", neighbours=100, counting="pairs")
    return StudyRecipe(
        methods=methods,
        encoder="classifier",
        unit_length=False,  # between unit vectors, L2 would be the cosine that the paper rejects
        neighbours=(20, 50, 100, 1024, 2048),
        encoders=(SERVED, *study.paper.encoders),
        encoder_buckets=None,
        max_posts=None,
    )


def _slug(encoder: str) -> str:
    """Fit for a file's name and a log line, which a folder's path is not."""
    return encoder if encoder in (SERVED, *NEURAL_METHODS) else digest(encoder)[:8]
