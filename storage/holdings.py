"""What a workspace holds, and which of its weeks make a window. Manifests alone tell."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import takewhile
from statistics import median
from typing import cast

from tagdrift.encoders.options import Pin
from tagdrift.predictors.options import (
    KNN,
    BaselineOptions,
    LearnedOptions,
    MethodOptions,
    filled,
)
from tagdrift.predictors.small_weeks import small_weeks, up_to
from tagdrift.sources.platforms.answers import PLATFORMS
from tagdrift.storage.manifests import (
    ANSWERS,
    FILTER,
    HYDRATE,
    PRUNED,
    TRENDS,
    Encoded,
    Filtered,
    Hydrated,
    Indexed,
    Manifest,
    Pruned,
    Ranked,
    Scored,
    Trends,
    encode_name,
    index_name,
    ranker_name,
    score_name,
)
from tagdrift.storage.pins import saved_pin
from tagdrift.storage.shelf import Kind
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

TREND_WEEKS = 3


class Holdings:
    """One look at a workspace: each manifest is read once, when it is first needed."""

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

    def rows(self, week: Week) -> dict[str, Hydrated]:
        files = {} if self.pruned(week) else self.hydrated
        return {key: found for key, found in files.items() if week in found.kept}

    def pruned(self, week: Week) -> Pruned | None:
        return self._manifest(week, PRUNED, Pruned)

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

    def built_size(self, week: Week) -> int:
        """The posts that it has, or had before it was pruned."""
        counted = self.pruned(week) or self.filtered(week)
        return counted.posts if counted else 0

    @cached_property
    def small(self) -> dict[Week, Week]:
        """The small weeks, each with the week that shows it so. Unbuilt weeks go by their rows."""
        sizes = {
            week: self.built_size(week)
            if self.pruned(week) or self.filtered(week)
            else sum(found.kept[week] for found in self.rows(week).values())
            for week in self.weeks
        }
        return small_weeks({week: posts for week, posts in sizes.items() if posts})

    def small_before(self, week: Week) -> set[Week]:
        """Those known to be small when `week` began, so that no window looks ahead."""
        return {small for small, shown_by in self.small.items() if shown_by < week}

    def is_representative(self, week: Week, window: Iterable[Week]) -> bool:
        """Whether a score of `week` from `window` may go into a mean."""
        return week not in self.small and any(other not in self.small for other in window)

    def full_weeks(self) -> list[Week]:
        """Those that have shards and are not small."""
        return [week for week in self.indexes(self.started_weeks) if week not in self.small]

    def window(self, week: Week, method: MethodOptions | BaselineOptions) -> list[Week]:
        """The weeks before `week` that a method draws on."""
        return sorted(filled(method, self._before(week), self.built_size, self.small_before(week)))

    def last_weeks(self, week: Week, count: int) -> list[Week]:
        return sorted(up_to(count, self._before(week), self.small_before(week)))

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

    def _manifest(self, week: Week, name: str, kind: type[Kind]) -> Kind | None:
        if (week, name) not in self._read:
            shelf = self.workspace.week(week)
            found = shelf.read(name, kind)
            # A result that has lost a file is as good as none, so the next run makes it again.
            self._read[week, name] = found if found and shelf.holds(found) else None
        return cast(Kind | None, self._read[week, name])
