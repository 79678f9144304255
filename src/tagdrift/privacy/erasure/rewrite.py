"""Rewriting what loses the posts and stays.

First the record: sources' rows, lists of ids, look-up caches and collected files. Then each week,
from its remaining rows, under every encoder and with the vectors that it has.
"""

import logging
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from tagdrift.encoders.options import EncoderOptions, Pin
from tagdrift.errors import ModelError
from tagdrift.ledger.matches import Matches, find_matches
from tagdrift.ledger.tombstones import Tombstones
from tagdrift.neural.devices import without_a_turn
from tagdrift.pipeline.intake.id_lists.rows import catch_lists_up
from tagdrift.pipeline.intake.manifest import Hydrated
from tagdrift.pipeline.intake.tidy import merge_platform_rows
from tagdrift.pipeline.stage_list import LOCAL_STAGES
from tagdrift.pipeline.stages.draft import DRAFT, FILE_PREFIX, Drafted, draft_name, todays_drafts
from tagdrift.pipeline.stages.encode import ENCODE, UNDER_WAY, Encoded, encode_name
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.stages.index import Indexed, index_name
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.vector_cache import Hashes, VectorCache, hashes_of
from tagdrift.posts.reasons import Reason
from tagdrift.storage.manifest import HYDRATE, Manifest, Parts
from tagdrift.storage.store import ArtifactStore, Writer, retry_on_swap
from tagdrift.storage.tables import load_posts, rewritten, scan_parts, write_rows
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


def erase_rows(workspace: Workspace, matches: Matches) -> None:
    """Hold the lock `sources`."""
    before = _data_files(workspace)
    merge_platform_rows(workspace)  # so that live posts are counted like any source's
    if _data_files(workspace) != before:
        matches = find_matches(workspace, matches.tombstones)
    for store in workspace.stores():
        for name, manifest in store.read_all(Manifest).items():
            is_parts = isinstance(getattr(manifest, "rows", None), list)  # as `Parts` has
            if is_parts and matches.are_in(store, manifest):
                _rewrite_table(store, name, matches.tombstones)
    for key, hydrated in WorkspaceState(workspace).hydrated.items():
        if matches.are_in(store := workspace.source(key), hydrated):
            with store.writing() as writer:
                writer.earlier_seconds = hydrated.seconds
                writer.publish(HYDRATE, _without(writer, hydrated, matches))
    catch_lists_up(workspace)


def _data_files(workspace: Workspace) -> list[set[str]]:
    return [store.data_files() for store in workspace.record_stores()]


def _rewrite_table(store: ArtifactStore, name: str, tombstones: Tombstones) -> None:
    with store.writing() as writer:
        if table := store.read(name, Parts):
            rows = scan_parts(store, table, pl.Schema()).collect()
            left = rows.filter(~tombstones.matches(rows))
            writer.publish(name, rewritten(writer, table, left.lazy()))


def _without(writer: Writer, manifest: Hydrated, matches: Matches) -> Hydrated:
    if manifest.listed:  # its rows are made again from the answers, once it is seen to be behind
        behind = {
            group: listed.model_copy(update={"answers": None})
            for group, listed in manifest.listed.items()
        }
        return manifest.model_copy(update={"listed": behind})
    changed = manifest.model_copy(deep=True)
    for week, height in manifest.kept.items():
        if writer.store.location(manifest, week) not in matches.files:
            continue
        rows = load_posts(writer.store, manifest, role=week)
        if len(left := rows.filter(~matches.tombstones.matches(rows))):
            changed.files[week] = write_rows(writer, week, left.lazy())
            changed.kept[week] = len(left)
        else:
            del changed.files[week], changed.kept[week]
        is_earlier = week in manifest.dropped_earlier and not manifest.dropped.get(week)
        counts = changed.dropped_earlier if is_earlier else changed.dropped
        erased = Counter({Reason.ERASED.value: height - len(left)})
        counts[week] = dict(Counter(counts.get(week)) + erased)
    return changed.model_copy(update={"weeks": list(changed.kept)})


def rebuild_week(workspace: Workspace, week: Week, with_shards: bool = True) -> int:
    """Returns how many posts had to be encoded. What was not built before is not built now."""
    workspace = _with(workspace, device=without_a_turn(workspace.settings.device))
    store, encoded = workspace.week(week), 0
    with store.writing() as writer:
        if WorkspaceState(workspace).pruned(week):
            writer.retract_data()  # in case the pruning was killed
        elif store.data_files():
            FILTER.run(workspace, week, force=True)
        for name, indexed in store.read_all(Indexed, index_name("*")).items():
            under = _with_encoder(workspace, indexed.pin) if with_shards else None
            made = _encode_and_index(under, week) if under else None
            if made is None:
                writer.retract(name)
            encoded += made or 0
        _keep_only_vectors_in_use(WorkspaceState(workspace), writer, week)
        _keep_only_drafts_in_use(WorkspaceState(workspace), writer, week)
    return encoded


@retry_on_swap
def vectors_in(workspace: Workspace, weeks: list[Week]) -> int:
    return sum(
        len(VectorCache(store, encoded).hashes)
        for store in map(workspace.week, weeks)
        for encoded in store.read_all(Encoded, encode_name("*")).values()
        if store.holds(encoded)
    )


def shard_entries(workspace: Workspace, matches: Matches) -> int:
    return sum(
        matches.files[store.location(indexed, "posts")]
        for store in map(workspace.week, matches.weeks)
        for indexed in store.read_all(Indexed, index_name("*")).values()
    )


def has_stray_vectors(workspace: Workspace, week: Week) -> bool:
    """Whether a vector or a shard is of anything but the week's posts as they now are."""
    store = workspace.week(week)
    with store.writing():
        state = WorkspaceState(workspace)
        filtered, in_use = FILTER.result(state, week), _hashes_in_use(state, week)
        posts = filtered and filtered.files["posts"]
        vectors = store.read_all(Encoded, encode_name("*")).values()
        indexes = store.read_all(Indexed, index_name("*")).values()
        are_used = (np.isin(VectorCache(store, stored).hashes, in_use).all() for stored in vectors)
        is_behind = any(indexed.files["posts"] != posts for indexed in indexes)
        return not all(are_used) or is_behind or bool(_stray_drafts(state, week))


def _stray_drafts(state: WorkspaceState, week: Week) -> dict[str, Drafted]:
    """Those, under any encoder, that are of other posts than the week has now."""
    filtered = FILTER.result(state, week)
    stored = state.workspace.week(week).read_all(Drafted, draft_name("*")).items()
    return {name: found for name, found in stored if not filtered or found.source != filtered.files}


def _hashes_in_use(state: WorkspaceState, week: Week) -> Hashes:
    store, filtered = state.workspace.week(week), FILTER.result(state, week)
    return hashes_of(load_posts(store, filtered)["text"].to_list() if filtered else [])


def _keep_only_vectors_in_use(state: WorkspaceState, writer: Writer, week: Week) -> None:
    """Drops those of texts that the week no longer has, under every encoder and loading none."""
    in_use = _hashes_in_use(state, week)
    for name, stored in writer.store.read_all(Encoded, encode_name("*")).items():
        cache = VectorCache(writer.store, stored if writer.store.holds(stored) else None)
        if not len(kept := np.intersect1d(cache.hashes, in_use)):
            writer.retract(name)
        elif len(kept) < len(cache.hashes):
            files = cache.save_in_order(writer, kept)
            writer.publish(name, Encoded(fingerprint=UNDER_WAY, files=files, weeks=[week]))


def _keep_only_drafts_in_use(state: WorkspaceState, writer: Writer, week: Week) -> None:
    """Of those that were not made again, only the vectors that the next run will need stay."""
    if not (strays := _stray_drafts(state, week)):
        return
    filtered, drafts = FILTER.result(state, week), todays_drafts(state, week)
    in_use = hashes_of([] if drafts is None else drafts["text"].to_list())
    for name, stored in strays.items():
        cache = VectorCache(writer.store, stored if writer.store.holds(stored) else None)
        if filtered and len(kept := np.intersect1d(cache.hashes, in_use)):
            files = cache.save_in_order(writer, kept, FILE_PREFIX)
            left = Drafted(fingerprint=UNDER_WAY, files=files, weeks=[week], source=filtered.files)
            writer.publish(name, left)
        else:
            writer.retract(name)


def _with_encoder(workspace: Workspace, pin: Pin) -> Workspace | None:
    """The workspace with the encoder of `pin` in its settings, if that is still to be had."""
    former = _with(workspace, encoder=EncoderOptions(pin.model, pin.max_tokens, pin.prompt))
    for candidate in (workspace, former):
        if WorkspaceState(candidate).encoder == pin.fingerprint:
            return candidate
    return None


def _with(workspace: Workspace, **settings: object) -> Workspace:
    """Whatever the environment's variables say."""
    return replace(workspace, settings=workspace.settings.model_copy(update=settings))


def _encode_and_index(workspace: Workspace, week: Week) -> int | None:
    before = WorkspaceState(workspace)
    is_due = ENCODE.is_stale(before, week)
    try:
        for stage in LOCAL_STAGES:
            if stage is not DRAFT or DRAFT.result(before, week):
                stage.run(workspace, week)
    except ModelError as error:
        log.warning("%s has no shards until the next run. %s", week, error.cause)
        return None
    state = WorkspaceState(workspace)
    if not (encoded := ENCODE.result(state, week)) or ENCODE.is_stale(state, week):
        return None
    return encoded.encoded if is_due else 0
