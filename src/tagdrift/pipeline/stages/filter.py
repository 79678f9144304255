"""The filter stage: every source's rows of a week become that week's posts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from tagdrift.digests import digest
from tagdrift.pipeline.stage import StoredStage
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.posts.options import CLEANING_VERSION, FILTER_VERSION
from tagdrift.posts.reasons import Reason
from tagdrift.storage.manifest import Counts, Manifest
from tagdrift.storage.store import Writer
from tagdrift.weeks import Week

WRITTEN = "written"  # the file, and its column, of each post's text as it was written


class Filtered(Manifest, frozen=True):
    rows_in: int
    dropped: Counts
    posts: int
    hashtags: int
    by_id_alone: bool = True  # as format 1 told duplicates, which may have cost distinct posts

    @property
    def posts_file(self) -> dict[str, str]:
        """For the fingerprints of what is made from the posts alone."""
        return {"posts": self.files["posts"]}


@dataclass(frozen=True)
class Funnel:
    rows_in: int
    dropped: Counts
    kept: int


class Filter(StoredStage[Filtered]):
    name = "filter"
    manifest = Filtered
    is_local = True
    may_use_gpu = False

    def fingerprint(self, state: WorkspaceState, week: Week) -> str | None:
        files = sorted(source.files[week] for source in state.rows(week).values())
        options = state.settings.filter.model_dump(), CLEANING_VERSION, FILTER_VERSION
        hidden = [state.hidden_weeks[week]] if week in state.hidden_weeks else []
        return digest(files, *options, *hidden) if files else None

    def is_stale(self, state: WorkspaceState, week: Week) -> bool:
        stored = self.result(state, week)
        may_lack_posts = stored and stored.by_id_alone and Reason.DUPLICATE_ID in stored.dropped
        return bool(may_lack_posts) or super().is_stale(state, week)

    def retract(self, state: WorkspaceState, writer: Writer) -> None:
        writer.retract_data()  # so that nothing goes on serving the week

    def build(
        self, state: WorkspaceState, writer: Writer, week: Week, fingerprint: str
    ) -> Filtered:
        import polars as pl

        from tagdrift.ledger.entries import read_ledger
        from tagdrift.methods.ranker.state.tokens import word_lists
        from tagdrift.posts.filter import filter_week
        from tagdrift.storage.tables import load_posts

        rows = pl.concat(
            load_posts(state.workspace.source(key), source, role=week)
            for key, source in state.rows(week).items()
        )
        ledger = read_ledger(state.workspace)
        is_erased = ledger.erased.matches(rows)
        is_hidden = ledger.hidden.matches(rows) & ~is_erased
        allowed, zone = rows.filter(~is_erased & ~is_hidden), state.settings.read.timezone
        posts, dropped = filter_week(allowed, state.settings.filter, zone)
        excluded = {Reason.ERASED: is_erased, Reason.HIDDEN: is_hidden}
        dropped |= {reason: int(mask.sum()) for reason, mask in excluded.items() if mask.any()}
        if posts.is_empty():
            self.retract(state, writer)

        table = posts.drop(WRITTEN).with_columns(week=pl.lit(str(week))).rechunk()
        written = posts.select(WRITTEN, word_lists(posts[WRITTEN])).rechunk()
        files = {WRITTEN: writer.add("written.parquet", written.write_parquet)}
        # Another Polars may write other bytes, and all that was made of the file would be stale.
        stored = self.result(state, week)
        if (
            stored
            and WRITTEN not in stored.files
            and table.equals(load_posts(writer.store, stored))
        ):
            files["posts"] = stored.files["posts"]
        else:
            files["posts"] = writer.add("posts.parquet", table.write_parquet)
        return Filtered(
            fingerprint=fingerprint,
            files=files,
            weeks=[week],
            by_id_alone=False,
            rows_in=rows.height,
            dropped=dropped,
            posts=posts.height,
            hashtags=posts["hashtags"].explode().drop_nulls().n_unique(),
        )


FILTER = Filter()


def has_posts(state: WorkspaceState, week: Week) -> bool:
    return bool(posts_in(state, [week]))


def posts_in(state: WorkspaceState, weeks: Iterable[Week]) -> int:
    return sum(filtered.posts for week in weeks if (filtered := FILTER.result(state, week)))


def built_size(state: WorkspaceState, week: Week) -> int:
    """The posts that it has, or had before it was pruned."""
    counted = state.pruned(week) or FILTER.result(state, week)
    return counted.posts if counted else 0


def funnel_of(state: WorkspaceState, week: Week) -> Funnel:
    if pruned := state.pruned(week):
        return Funnel(pruned.rows_in, pruned.dropped, pruned.posts)
    dropped: Counter[str] = Counter()
    for source in state.hydrated.values():
        dropped.update(source.dropped.get(week) or source.dropped_earlier.get(week, {}))
    kept = sum(source.kept[week] for source in state.rows(week).values())
    rows_in = kept + dropped.total()
    filtered = FILTER.result(state, week)
    if filtered and filtered.fingerprint == FILTER.fingerprint(state, week):
        dropped.update(filtered.dropped)
        kept = filtered.posts
    return Funnel(rows_in, dict(dropped.most_common()), kept)
