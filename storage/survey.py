"""What of a workspace is stale, worked out from manifests alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from tagdrift.change.options import SAMPLING
from tagdrift.digests import digest
from tagdrift.evaluation.options import METRICS_VERSION
from tagdrift.posts.options import CLEANING_VERSION
from tagdrift.predictors.options import (
    FEWEST_NEURAL_POSTS,
    KNN,
    RANKER_VERSION,
    LearnedOptions,
    NeuralOptions,
)
from tagdrift.predictors.small_weeks import small_weeks, up_to
from tagdrift.sources.platforms.answers import PLATFORMS
from tagdrift.stages import Stage
from tagdrift.storage.holdings import TREND_WEEKS, Holdings
from tagdrift.storage.manifests import (
    Counts,
    Hydrated,
    Indexed,
    Manifest,
    Scored,
    Windowed,
    digests_of,
    ids_role,
)
from tagdrift.weeks import Week


@dataclass(frozen=True)
class Funnel:
    rows_in: int
    dropped: Counts
    kept: int


class Survey(Holdings):
    """Each `wanted_` method gives the fingerprint that a current result has, or None where there
    should be no result.
    """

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

    def is_final(self, result: Manifest | None) -> bool:
        """Whether it needs a pruned week. It could not be made again, so it is kept as it is."""
        if isinstance(result, Windowed) and result.inputs:
            week, *earlier = reversed(result.weeks)
            needed = up_to(self.fixed_window, earlier, self.small_before(week))
            return any(map(self.pruned, [week, *needed]))
        return result is not None and any(map(self.pruned, result.weeks))

    def half_pruned(self) -> list[Week]:
        """Weeks that a killed `prune` has marked, and whose rows or data are still there."""
        if not (marked := list(filter(self.pruned, self.started_weeks))):
            return []
        sources = map(self.workspace.source, self.workspace.source_keys())
        unswept = [path.name for shelf in sources for path in shelf.leftovers()]
        with_rows = {week for manifest in self.hydrated.values() for week in manifest.kept}

        def has_data(week: Week) -> bool:
            shelf, mark = self.workspace.week(week), self.pruned(week)
            return bool((mark and shelf.data_files() - {*mark.files.values()}) or shelf.leftovers())

        return [
            week
            for week in marked
            if week in with_rows or any(name.startswith(week) for name in unswept) or has_data(week)
        ]

    def _outlasts_pruning(self, result: Windowed | None, settings: str) -> bool:
        """Whether all that has changed is that its window's oldest weeks were pruned."""
        if not (result and result.inputs and result.settings == settings):
            return False
        left = {week: each for week, each in result.inputs.items() if not self.pruned(week)}
        since = (week for week in self.weeks if min(result.weeks) <= week <= max(result.weeks))
        return left != result.inputs and left == digests_of(self.indexes(since))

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
        return digest(digests_of(window), self.fit_settings, *_passed_over(window))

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
        small = _passed_over(self.indexes(window)) if isinstance(options, LearnedOptions) else []
        return digest(inputs, self.score_settings[method], *small) if window and inputs else None

    def wanted_trends(self, week: Week) -> str | None:
        window = self.last_weeks(week, TREND_WEEKS)
        inputs = self._files_of(map(self.filtered, [*window, week]))
        vectors = self._files_of(map(self.indexed, [*window, week]))
        options = self.settings.change.model_dump(include=SAMPLING)
        small = sorted(self.small_before(week).intersection(window))
        return digest(inputs, vectors, options, *small) if window and self.has_posts(week) else None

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
                found = self.filtered(week)
                may_lack_posts = found and found.by_id_alone and "duplicate_id" in found.dropped
                return bool(may_lack_posts) or _differs(found, self.wanted_filter(week))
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

    @staticmethod
    def _files_of(manifests: Iterable[Manifest | None]) -> list[dict[str, str]] | None:
        found = list(manifests)
        return [manifest.files for manifest in found if manifest] if all(found) else None


def _passed_over(window: dict[Week, Indexed]) -> list[Week]:
    """The weeks from which the learned ranker takes neither examples nor the time."""
    return sorted(small_weeks({week: indexed.posts for week, indexed in sorted(window.items())}))


def _differs(manifest: Manifest | None, wanted: str | None) -> bool:
    return (manifest.fingerprint if manifest else None) != wanted
