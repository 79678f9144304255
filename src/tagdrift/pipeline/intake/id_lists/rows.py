"""A list of ids as a source: its rows are its ids, joined with what the platforms said of them.

Nothing here calls a platform. Callers hold the lock `sources`, but for `outcomes_by_group`.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from tagdrift.errors import SourceError
from tagdrift.ledger.entries import read_ledger
from tagdrift.pipeline.intake.files import SourceFile
from tagdrift.pipeline.intake.manifest import Hydrated, Listed, ids_role
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.answer_cache import keep_answers, latest_answers
from tagdrift.platforms.answers import PLATFORMS, Outcome, platform_of
from tagdrift.posts.reasons import Reason, RowCounts
from tagdrift.posts.schema import POST, first_reason, week_of
from tagdrift.storage.manifest import HYDRATE, Counts
from tagdrift.storage.store import ArtifactStore, Writer, retry_on_swap
from tagdrift.storage.tables import scan_files, write_rows
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

_LISTED = pl.Schema({"listed_id": pl.String(), "platform": pl.String(), "line": pl.Int64()})
_RECORDED = [*_LISTED, "id", "week", "outcome", "reason", "tries", "tried_at"]
_SHOWN = ["id", "platform", "week", "outcome", "reason", "tries", "tried_at"]


def record_ids(
    workspace: Workspace, writer: Writer, file: SourceFile, batches: Iterable[pl.DataFrame]
) -> Hydrated:
    """Writes a file of ids for each group, and returns the manifest for the caller to publish.

    Of the ids that the list no longer holds, only those that gave a post stay.
    """
    earlier = writer.store.read(HYDRATE, Hydrated)
    if earlier and earlier.kept and not earlier.listed:
        raise SourceError(
            f"{file.path.name} held posts, and is now a list of ids.",
            "Give the list another name. The posts stay.",
        )
    row_counts, scratch = RowCounts(), writer.scratch()
    parts: dict[str, list[pl.LazyFrame]] = defaultdict(list)
    for number, batch in enumerate(batches):
        row_counts.count(batch)
        ids = batch.filter(pl.col("dropped").is_null()).rename({"id": "listed_id"})
        for (group,), rows in ids.group_by(pl.coalesce(week_of(), "platform")):
            rows.select(_LISTED.names()).write_parquet(part := scratch / f"{number}.{group}")
            parts[group].append(scan_files(part))
    for group in earlier.listed if earlier else ():
        if earlier and (before := _listed_ids(writer.store, earlier, group)) is not None:
            now = pl.concat([pl.LazyFrame(schema=_LISTED), *parts[group]])
            gave_posts = before.filter(pl.col("reason").is_null()).with_columns(line=None)
            left = gave_posts.join(now, on="listed_id", how="anti", maintain_order="left")
            parts[group].append(left.select(_LISTED.names()).cast(_LISTED))

    files, listed = {}, {}
    for group, frames in sorted(parts.items()):
        if frames and (height := pl.concat(frames).select(pl.len()).collect().item()):
            files[ids_role(group)] = write_rows(writer, f"ids-{group}", pl.concat(frames))
            listed[group] = Listed(rows=height)
    manifest = Hydrated(
        fingerprint=file.fingerprint,
        files=files,
        source=file.source,
        path=workspace.portable(file.path),
        rows_read=row_counts.rows,
        retained=sum(ids.rows for ids in listed.values()) - row_counts.kept,
        kept={},
        dropped={},
        dropped_undated=dict(row_counts.dropped),
        first_bad_lines=row_counts.bad_lines,
        listed=listed,
        unlisted=dict(row_counts.dropped),
    )
    return _joined(WorkspaceState(workspace), writer, manifest)


def scan_lists(
    workspace: Workspace, lists: Mapping[str, Hydrated], group: str
) -> list[pl.LazyFrame]:
    """The lines that each of those lists has in `group`."""
    found = (_listed_ids(workspace.source(key), manifest, group) for key, manifest in lists.items())
    return [ids for ids in found if ids is not None]


def _listed_ids(store: ArtifactStore, manifest: Hydrated, group: str) -> pl.LazyFrame | None:
    """A row for each line of the list in `group`, with its outcome. None once it is pruned."""
    name = manifest.files.get(ids_role(group))
    return scan_files(store.checked(name)) if name and (store.folder / name).exists() else None


def ids_to_try(
    workspace: Workspace, lists: Mapping[str, Hydrated], group: str, force: bool
) -> list[str]:
    now, outcome = datetime.now(UTC), pl.col("outcome")
    has_waited = (
        (pl.col("tries") == tries) & (pl.col("tried_at") <= now - timedelta(days=days))
        for tries, days in enumerate(workspace.settings.platforms.retry_days, start=1)
    )
    is_retried = (outcome == Outcome.UNAVAILABLE.value) & pl.any_horizontal(force, *has_waited)
    is_due = (outcome == Outcome.NOT_TRIED.value) | is_retried
    due = [ids.filter(is_due).select("listed_id") for ids in scan_lists(workspace, lists, group)]
    return pl.concat(due).unique().sort("listed_id").collect().to_series().to_list() if due else []


def catch_lists_up(workspace: Workspace) -> None:
    """Gives every list the answers that have come since, and takes pruned weeks out of it."""
    state = WorkspaceState(workspace)
    for key, manifest in state.hydrated.items():
        if state.groups_behind(manifest) and workspace.source(key).holds(manifest):
            with workspace.source(key).writing() as writer:
                writer.publish(HYDRATE, _joined(state, writer, manifest))


def forget_unlisted(workspace: Workspace) -> None:
    """Drops the answers, and so the posts, of ids that are in no list any more."""
    lists = WorkspaceState(workspace).hydrated
    for group in workspace.lookup_groups():
        frames = [pl.LazyFrame(schema=_LISTED), *scan_lists(workspace, lists, group)]
        keep_answers(workspace, group, pl.concat(ids.select("listed_id") for ids in frames))
    catch_lists_up(workspace)


def _joined(state: WorkspaceState, writer: Writer, manifest: Hydrated) -> Hydrated:
    """The manifest with the weeks that are behind made again, one in memory at a time."""
    files, listed = dict(manifest.files), dict(manifest.listed)
    kept, dropped = dict(manifest.kept), dict(manifest.dropped)

    def rows_of(group: str) -> pl.DataFrame:
        listing = scan_files(writer.store.path(manifest, ids_role(group))).collect()
        # An erased id leaves a blank line, which is counted and never looked up.
        is_erased = read_ledger(state.workspace).erased.matches(listing)
        ids = listing.with_columns(pl.when(~is_erased).then("listed_id")).lazy()
        rows = _with_answers(ids, latest_answers(state.workspace, group), group)
        files[ids_role(group)] = write_rows(writer, f"ids-{group}", rows.lazy().select(_RECORDED))
        outcomes = _counts(rows.drop_nulls("listed_id").unique("listed_id")["outcome"])
        listed[group] = Listed(rows=rows.height, outcomes=outcomes, answers=state.answers(group))
        return rows

    # Posts whose ids have no week may fall in any.
    undated = [rows_of(group) for group in manifest.listed if group in PLATFORMS]
    behind = set(state.groups_behind(manifest))
    if behind.intersection(PLATFORMS):
        behind.update(manifest.listed, kept, dropped, *(rows["week"] for rows in undated))
    for week in sorted(Week(name) for name in behind if name and name not in PLATFORMS):
        frames = [rows.filter(week=str(week)) for rows in undated]
        files.pop(week, None)
        kept.pop(week, None)
        if state.pruned(week):
            files.pop(ids_role(week), None)
            height = sum(map(len, frames)) + (listed[week].rows if week in listed else 0)
            dropped[week] = {Reason.PRUNED.value: height} if height else {}
            continue
        frames += [rows_of(week)] if week in listed else []
        rows = pl.concat(frames)
        dropped[week] = _counts(rows["dropped"])
        if len(posts := rows.filter(pl.col("dropped").is_null())):
            files[str(week)] = write_rows(writer, week, posts.lazy().select(POST.names()))
            kept[week] = posts.height

    weekless = (rows.filter(pl.col("week").is_null())["dropped"] for rows in undated)
    dropped_undated = sum(map(Counter, map(_counts, weekless)), Counter(manifest.unlisted))
    changes = {
        "files": files,
        "weeks": sorted(kept),
        "kept": dict(sorted(kept.items())),
        "dropped": {week: counts for week, counts in sorted(dropped.items()) if counts},
        "dropped_undated": dict(dropped_undated),
        "listed": listed,
    }
    return manifest.model_copy(update=changes)


def _with_answers(ids: pl.LazyFrame, answers: pl.LazyFrame, group: str) -> pl.DataFrame:
    outcome, is_erased = pl.col("outcome"), pl.col("listed_id").is_null()
    unasked = first_reason({Reason.ERASED: is_erased, Reason.NOT_TRIED: outcome.is_null()})
    # Each outcome but `found` is also a `Reason`.
    dropped = pl.when(outcome == Outcome.FOUND.value).then("reason").otherwise(outcome)
    return (
        ids.select(_LISTED.names())
        .join(answers, on="listed_id", how="left", maintain_order="left")
        .with_columns(
            outcome.fill_null(unasked),
            pl.col("tries").fill_null(0),
            reason=pl.coalesce(unasked, "reason"),
            week=week_of() if group in PLATFORMS else pl.lit(str(group)),
        )
        .with_columns(dropped=dropped)
        .collect()
    )


def _counts(values: pl.Series) -> Counts:
    return dict(sorted(values.drop_nulls().value_counts().iter_rows()))


@dataclass(frozen=True)
class OutcomeCounts:
    platform: str
    week: Week | None  # None for ids that do not tell theirs
    found: int
    gone: int
    unavailable: int
    not_tried: int


def outcomes_by_group(
    workspace: Workspace, weeks: Collection[Week] | None = None
) -> Iterator[tuple[str, pl.DataFrame]]:
    """A row for each id, however many lists hold it. Pruned weeks have none."""
    lists = WorkspaceState(workspace).hydrated.values()
    groups = {group for manifest in lists for group in manifest.listed}
    for group in sorted(groups if weeks is None else groups.intersection(weeks)):
        if (rows := _outcomes(workspace, group)) is not None:
            yield group, rows


@retry_on_swap
def _outcomes(workspace: Workspace, group: str) -> pl.DataFrame | None:
    if not (frames := scan_lists(workspace, WorkspaceState(workspace).hydrated, group)):
        return None
    ids = pl.concat(frames).with_columns(id="listed_id").drop_nulls("id").unique("id").sort("id")
    rows = ids.select(_SHOWN).collect()
    return rows.filter(~read_ledger(workspace).erased.matches(rows))  # one may still be waiting


def count_outcomes(group: str, rows: pl.DataFrame) -> OutcomeCounts:
    counts = Counter(dict(rows["outcome"].value_counts().iter_rows()))
    week = None if group in PLATFORMS else Week(group)
    return OutcomeCounts(platform_of(group), week, *(counts[outcome] for outcome in Outcome))
