"""What a workspace holds and what of it is stale, worked out from manifests alone."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile
from statistics import median
from typing import cast

from tagdrift.digests import digest
from tagdrift.encoders.options import Pin
from tagdrift.evaluation.options import METRICS_VERSION
from tagdrift.posts.options import CLEANING_VERSION
from tagdrift.predictors.options import (
    FEWEST_NEURAL_POSTS,
    KNN,
    RANKER_VERSION,
    BaselineOptions,
    LearnedOptions,
    MethodOptions,
    NeuralOptions,
    filled,
)
from tagdrift.sources.platforms.answers import PLATFORMS
from tagdrift.stages import Stage
from tagdrift.storage.manifests import (
    ANSWERS,
    FILTER,
    HYDRATE,
    PRUNED,
    TRENDS,
    Counts,
    Encoded,
    Filtered,
    Hydrated,
    Indexed,
    Manifest,
    Pruned,
    Ranked,
    Scored,
    Trends,
    Windowed,
    digests_of,
    encode_name,
    ids_role,
    index_name,
    ranker_name,
    score_name,
)
from tagdrift.storage.pins import saved_pin
from tagdrift.storage.shelf import Kind
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

TREND_WEEKS = 3


@dataclass(frozen=True)
class Funnel:
    rows_in: int
    dropped: Counts
    kept: int


class Survey:
    """One look at a workspace: each manifest is read once, when it is first needed.

    Each `wanted_` method gives the fingerprint that a current result has, or None where there
    should be no result.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.settings = workspace.settings
        self.methods = {**self.settings.methods, **self.settings.baselines}
        self._read: dict[tuple[Week, str], Manifest | None] = {}

    @cached_property
    def pin(self) -> Pin | None:
        return saved_pin(self.workspace)

    @cached_property
    def encoder(self) -> str:
        return self.pin.fingerprint if self.pin else "unpinned"

    @cached_property
    def hydrated(self) -> dict[str, Hydrated]:
        shelves = {key: self.workspace.source(key) for key in self.workspace.source_keys()}
        found = {key: shelf.read(HYDRATE, Hydrated) for key, shelf in shelves.items()}
        return {key: manifest for key, manifest in found.items() if manifest}

    @cached_property
    def hidden_weeks(self) -> dict[Week, str]:
        return self.workspace.entries().hidden_weeks

    @cached_property
    def started_weeks(self) -> list[Week]:
        return self.workspace.weeks()

    @cached_property
    def weeks(self) -> list[Week]:
        """Those that have rows, listed ids, or results."""
        with_rows = {week for manifest in self.hydrated.values() for week in manifest.kept}
        groups = {group for manifest in self.hydrated.values() for group in manifest.listed}
        return sorted(with_rows.union(self.started_weeks, map(Week, groups.difference(PLATFORMS))))

    def answers(self, group: str) -> str:
        """The fingerprint of what the platforms have said of a group of ids."""
        found = self.workspace.lookups(group).read(ANSWERS, Manifest)
        return found.fingerprint if found else ""

    def groups_behind(self, manifest: Hydrated) -> list[str]:
        """The groups of a list whose ids have been answered or pruned since it was written."""
        return [
            group
            for group, listed in manifest.listed.items()
            if ids_role(group) in manifest.files
            and (
                listed.answers != self.answers(group)
                or (group not in PLATFORMS and self.pruned(Week(group)))
            )
        ]

    def rows(self, week: Week) -> dict[str, Hydrated]:
        files = {} if self.pruned(week) else self.hydrated
        return {key: found for key, found in files.items() if week in found.kept}

    def pruned(self, week: Week) -> Pruned | None:
        return self._manifest(week, PRUNED, Pruned)

    def is_final(self, result: Manifest | None) -> bool:
        """Whether it needs a pruned week. It could not be made again, so it is kept as it is."""
        if isinstance(result, Windowed) and result.inputs:
            return any(map(self.pruned, result.weeks[-1 - self.fixed_window :]))
        return result is not None and any(map(self.pruned, result.weeks))

    def _outlasts_pruning(self, result: Windowed | None, settings: str) -> bool:
        """Whether all that has changed is that its window's oldest weeks were pruned."""
        if not (result and result.inputs and result.settings == settings):
            return False
        left = {week: each for week, each in result.inputs.items() if not self.pruned(week)}
        since = (week for week in self.weeks if min(result.weeks) <= week <= max(result.weeks))
        return left != result.inputs and left == digests_of(self.indexes(since))

    def filtered(self, week: Week) -> Filtered | None:
        return self._manifest(week, FILTER, Filtered)

    def encoded(self, week: Week) -> Encoded | None:
        return self._manifest(week, encode_name(self.encoder), Encoded)

    def indexed(self, week: Week) -> Indexed | None:
        return self._manifest(week, index_name(self.encoder), Indexed)

    def indexes(self, weeks: Iterable[Week]) -> dict[Week, Indexed]:
        return {week: found for week in weeks if (found := self.indexed(week))}

    def ranked(self, week: Week) -> Ranked | None:
        return self._manifest(week, ranker_name(self.encoder), Ranked)

    def scored(self, week: Week, method: str) -> Scored | None:
        return self._manifest(week, score_name(method), Scored)

    def trends(self, week: Week) -> Trends | None:
        return self._manifest(week, TRENDS, Trends)

    def scores(self, week: Week) -> dict[str, Scored]:
        """The week's scores by method: those of today's settings, and those that are final."""
        found = {method: self.scored(week, method) for method in self.methods}
        return {
            method: scored
            for method, scored in found.items()
            if scored and (scored.settings == self.score_settings[method] or self.is_final(scored))
            # No run refreshes a baseline that was scored on request, so it shows while current.
            if method in self.settings.methods
            or scored.outlives_posts
            or not self.methods_to_score(week, among=[method])
        }

    def funnel(self, week: Week) -> Funnel:
        if pruned := self.pruned(week):
            return Funnel(pruned.rows_in, pruned.dropped, pruned.posts)
        dropped: Counter[str] = Counter()
        for manifest in self.hydrated.values():
            dropped.update(manifest.dropped.get(week) or manifest.dropped_earlier.get(week, {}))
        kept = sum(manifest.kept[week] for manifest in self.rows(week).values())
        rows_in = kept + dropped.total()
        filtered = self.filtered(week)
        if filtered and filtered.fingerprint == self.wanted_filter(week):
            dropped.update(filtered.dropped)
            kept = filtered.posts
        return Funnel(rows_in, dict(dropped.most_common()), kept)

    def has_posts(self, week: Week) -> bool:
        filtered = self.filtered(week)
        return bool(filtered and filtered.posts)

    def is_reserved(self, week: Week) -> bool:
        """Whether the encoder was trained on this week or a later one, so that no score is fair."""
        return bool(self.pin and week <= (self.pin.trained_through or ""))

    def posts_in(self, weeks: Iterable[Week]) -> int:
        return sum(filtered.posts for filtered in map(self.filtered, weeks) if filtered)

    def encoding_seconds(self, weeks: Iterable[Week]) -> float | None:
        """What a post typically took. A rebuilt week reuses its vectors, and so tells nothing."""
        built = map(self.encoded, weeks)
        rates = [each.seconds / each.encoded for each in built if each and each.encoded]
        return median(rates) if rates else None

    def window(self, week: Week, method: MethodOptions | BaselineOptions) -> list[Week]:
        """The weeks before `week` that a method draws on."""
        return sorted(filled(method, self._before(week), lambda each: self.posts_in([each])))

    def last_weeks(self, week: Week, count: int) -> list[Week]:
        return sorted(islice(self._before(week), count))

    def window_through(self, week: Week) -> list[Week]:
        """What `knn` draws on while `week` is the newest."""
        return self.window(week.shifted(1), self.methods[KNN])

    def drawn_on(self, week: Week) -> set[Week]:
        """The earlier weeks that any result of `week` draws on."""
        windows = (self.window(week, method) for method in set(self.settings.methods.values()))
        return set(self.last_weeks(week, TREND_WEEKS)).union(*windows)

    @cached_property
    def fixed_window(self) -> int:
        """The most weeks that a result needs. The learned ranker makes do with what there is."""
        fixed = [
            each for each in self.settings.methods.values() if not isinstance(each, LearnedOptions)
        ]
        return max(TREND_WEEKS, self.settings.knn.weeks or 0, *(each.weeks for each in fixed))

    def _before(self, week: Week) -> Iterator[Week]:
        """Weeks with posts, newest first, down to one not built: no older one can stand in."""
        before = (other for other in reversed(self.weeks) if other < week)
        earlier = takewhile(lambda other: self.filtered(other) or not self.rows(other), before)
        return filter(self.has_posts, earlier)

    def wanted_filter(self, week: Week) -> str | None:
        files = sorted(manifest.files[week] for manifest in self.rows(week).values())
        options = self.settings.filter.model_dump(), CLEANING_VERSION
        hidden = [self.hidden_weeks[week]] if week in self.hidden_weeks else []
        return digest(files, *options, *hidden) if files else None

    def wanted_encode(self, week: Week) -> str | None:
        filtered = self.filtered(week)
        return digest(filtered.files, self.encoder) if filtered and filtered.posts else None

    def wanted_index(self, week: Week) -> str | None:
        encoded = self.encoded(week)
        layout = self.settings.search.layout(self.posts_in([week]))
        return digest(encoded.fingerprint, encoded.files, layout) if encoded else None

    def wanted_fit(self, week: Week) -> str | None:
        if not (isinstance(self.methods[KNN], LearnedOptions) and self.has_posts(week)):
            return None
        window = self.window_through(week)
        built = self.indexes(window)
        return self.fit_of(built) if len(built) == len(window) else None

    def fit_of(self, window: dict[Week, Indexed]) -> str:
        return digest(digests_of(window), self.fit_settings)

    @cached_property
    def fit_settings(self) -> str:
        return digest(self.methods[KNN].model_dump(), self.settings.search.identity, RANKER_VERSION)

    def wanted_score(self, week: Week, method: str) -> str | None:
        options = self.methods[method]
        window = self.window(week, options)
        is_short = (
            isinstance(options, NeuralOptions) and self.posts_in(window) < FEWEST_NEURAL_POSTS
        )
        if is_short or self.is_reserved(week):
            return None
        inputs = self._files_of(map(self.indexed, [*window, week]))
        return digest(inputs, self.score_settings[method]) if window and inputs else None

    def wanted_trends(self, week: Week) -> str | None:
        window = self.last_weeks(week, TREND_WEEKS)
        inputs = self._files_of(map(self.filtered, [*window, week]))
        return digest(inputs) if window and self.has_posts(week) else None

    @cached_property
    def score_settings(self) -> dict[str, str]:
        shared = self.settings.model_dump(include={"filter", "evaluation"})
        shared["search"] = self.settings.search.identity
        found = {}
        for name, method in self.methods.items():
            version = [RANKER_VERSION] if isinstance(method, LearnedOptions) else []
            found[name] = digest(method.model_dump(), shared, self.encoder, *version)
        return found

    def methods_to_score(
        self, week: Week, force: bool = False, among: Iterable[str] | None = None
    ) -> list[str]:
        def is_due(method: str) -> bool:
            scored, is_weekly = self.scored(week, method), method in self.settings.methods
            if self._outlasts_pruning(scored, self.score_settings[method]):
                return False
            lacks_metrics = bool(scored and is_weekly and scored.metrics_version < METRICS_VERSION)
            return self._is_due(scored, self.wanted_score(week, method), force or lacks_metrics)

        return list(filter(is_due, among or self.settings.methods))

    def trends_are_due(self, week: Week, force: bool = False) -> bool:
        return self._is_due(self.trends(week), self.wanted_trends(week), force)

    def is_stale(self, week: Week, stage: Stage) -> bool:
        match stage:
            case Stage.FILTER:
                return _differs(self.filtered(week), self.wanted_filter(week))
            case Stage.ENCODE:
                return _differs(self.encoded(week), self.wanted_encode(week))
            case Stage.INDEX:
                return _differs(self.indexed(week), self.wanted_index(week))
            case Stage.FIT:
                ranked = self.ranked(week)
                is_kept = self._outlasts_pruning(ranked, self.fit_settings)
                return _differs(ranked, self.wanted_fit(week)) and not is_kept
            case Stage.EVALUATE:
                return self.trends_are_due(week) or bool(self.methods_to_score(week))
        return False

    def first_stale_stage(self, week: Week) -> Stage | None:
        return next((stage for stage in Stage if self.is_stale(week, stage)), None)

    def _is_due(self, result: Manifest | None, wanted: str | None, force: bool) -> bool:
        return (force or _differs(result, wanted)) and not self.is_final(result)

    def _manifest(self, week: Week, name: str, kind: type[Kind]) -> Kind | None:
        if (week, name) not in self._read:
            shelf = self.workspace.week(week)
            found = shelf.read(name, kind)
            # A result that has lost a file is as good as none, so the next run makes it again.
            self._read[week, name] = found if found and shelf.holds(found) else None
        return cast(Kind | None, self._read[week, name])

    @staticmethod
    def _files_of(manifests: Iterable[Manifest | None]) -> list[dict[str, str]] | None:
        found = list(manifests)
        return [manifest.files for manifest in found if manifest] if all(found) else None


def _differs(manifest: Manifest | None, wanted: str | None) -> bool:
    return (manifest.fingerprint if manifest else None) != wanted
