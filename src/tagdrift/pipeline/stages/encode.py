"""The encode stage: a vector for each post, made only if its text has none yet."""

from collections.abc import Iterable
from statistics import median

from tagdrift.digests import digest
from tagdrift.encoders.interface import Encoder
from tagdrift.encoders.options import STATIC, is_static
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.pipeline.exports import building_encoder
from tagdrift.pipeline.pins import pin_encoder
from tagdrift.pipeline.stage import StoredStage
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import InputsChanged, Writer
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

# The most work that a kill can lose.
POSTS_PER_PART = {"cpu": 4_096, "cuda": 131_072, STATIC: 1_048_576}
UNDER_WAY = "under way"  # in place of a fingerprint


class Encoded(Manifest, frozen=True):
    """Vectors with the hashes of their texts: in parts while under way, then one in post order."""

    encoded: int = 0  # the other vectors were found already made


def under_way(week: Week, files: dict[str, str], encoded: int = 0) -> Encoded:
    return Encoded(fingerprint=UNDER_WAY, files=files, weeks=[week], encoded=encoded)


def encode_name(encoder: str) -> str:
    return f"encode.{encoder}"


class Encode(StoredStage[Encoded]):
    name = "encode"
    manifest = Encoded
    is_local = True

    def key(self, state: WorkspaceState) -> str:
        return encode_name(state.encoder)

    def fingerprint(self, state: WorkspaceState, week: Week) -> str | None:
        filtered = FILTER.result(state, week)
        return digest(filtered.posts_file, state.encoder) if filtered and filtered.posts else None

    def build(
        self, state: WorkspaceState, writer: Writer, week: Week, fingerprint: str
    ) -> Encoded | None:
        from tagdrift.pipeline.vector_cache import VectorCache, hashes_of
        from tagdrift.progress import progress_bar
        from tagdrift.storage.tables import load_posts

        filtered, stored = FILTER.result(state, week), self.result(state, week)
        assert filtered
        texts = load_posts(writer.store, filtered)["text"]
        cache, hashes = VectorCache(writer.store, stored), hashes_of(texts.to_list())
        if len(missing := cache.missing(hashes)):
            encoder = pinned_encoder(state)
            size = POSTS_PER_PART[STATIC if is_static(encoder.pin.model) else encoder.device]
            with progress_bar(f"{week} encoding", len(missing), "posts") as bar:
                for start in range(0, len(missing), size):
                    rows = missing[start : start + size]
                    vectors = encoder.encode(texts.gather(rows).to_list(), bar.update)
                    cache.add(hashes[rows], vectors)
                    if start + size < len(missing):
                        writer.publish(self.key(state), under_way(week, cache.save(writer)))
                        if _is_awaited(state.workspace, week):
                            return None
        encoded = count_handed_in(writer, stored) + len(missing)
        files = cache.save_in_order(writer, hashes)
        return Encoded(fingerprint=fingerprint, files=files, weeks=[week], encoded=encoded)

    def clear_cache(self, workspace: Workspace, week: Week) -> None:
        """The week's shards go on serving until it has been encoded again."""
        with workspace.week(week).writing() as writer:
            self.retract(WorkspaceState(workspace), writer)


ENCODE = Encode()


def pinned_encoder(state: WorkspaceState) -> Encoder:
    if not state.pin:
        pin_encoder(state.workspace)
        raise InputsChanged  # every fingerprint of this state lacked the encoder's
    return building_encoder(state.workspace, state.pin)


def encoding_seconds(state: WorkspaceState, weeks: Iterable[Week]) -> float | None:
    """What a post typically took. A rebuilt week reuses its vectors, and so tells nothing."""
    results = (ENCODE.result(state, week) for week in weeks)
    rates = [result.seconds / result.encoded for result in results if result and result.encoded]
    return median(rates) if rates else None


def count_handed_in(writer: Writer, stored: Encoded | None) -> int:
    """The vectors that a cluster's workers have made. Their time is added to the writer's."""
    if not (stored and stored.fingerprint == UNDER_WAY and stored.encoded):
        return 0
    writer.earlier_seconds += stored.seconds
    return stored.encoded


def _is_awaited(workspace: Workspace, week: Week) -> bool:
    """Whether an erasure has taken rows out of the week, and needs its lock to go on."""
    requests = ledger_manifest(workspace).pending.values()
    is_affected = any(week in request.weeks for request in requests)
    return is_affected and FILTER.is_stale(WorkspaceState(workspace), week)
