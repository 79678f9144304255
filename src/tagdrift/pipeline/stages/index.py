"""The index stage: a week's vectors become its shards."""

from collections.abc import Iterable
from functools import partial

from tagdrift.digests import digest
from tagdrift.encoders.options import Pin
from tagdrift.pipeline.pins import as_recorded
from tagdrift.pipeline.stage import StoredStage
from tagdrift.pipeline.stages.encode import ENCODE
from tagdrift.pipeline.stages.filter import FILTER, posts_in
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import Writer, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


class Indexed(Manifest, frozen=True):
    """Shards, with the posts and vectors that they number: all that serving a week takes."""

    pin: Pin
    posts: int
    shards: int


def index_name(encoder: str) -> str:
    return f"index.{encoder}"


class Index(StoredStage[Indexed]):
    name = "index"
    manifest = Indexed
    is_local = True

    def key(self, state: WorkspaceState) -> str:
        return index_name(state.encoder)

    def fingerprint(self, state: WorkspaceState, week: Week) -> str | None:
        if not (encoded := ENCODE.result(state, week)):
            return None
        layout = state.settings.search.layout(posts_in(state, [week]))
        return digest(encoded.fingerprint, encoded.files, layout)

    @retry_on_swap
    def run(self, workspace: Workspace, week: Week, force: bool = False) -> None:
        # A week whose vectors are being made again keeps the shards that it has.
        with workspace.week(week).writing():
            if not ENCODE.is_stale(WorkspaceState(workspace), week):
                super().run(workspace, week, force)

    def build(self, state: WorkspaceState, writer: Writer, week: Week, fingerprint: str) -> Indexed:
        from tagdrift.search.building import build_shards
        from tagdrift.search.shards import write_shard
        from tagdrift.storage.tables import load_vectors

        filtered, encoded = FILTER.result(state, week), ENCODE.result(state, week)
        assert filtered
        assert encoded
        assert state.pin
        vectors = load_vectors(writer.store, encoded)
        built = build_shards(vectors, state.settings.search, state.settings.device)
        shards = {
            f"shard-{number}": writer.add("shard.faiss", partial(write_shard, index))
            for number, index in enumerate(built)
        }
        return Indexed(
            fingerprint=fingerprint,
            files={"posts": filtered.files["posts"], "vectors": encoded.files["vectors"], **shards},
            weeks=[week],
            pin=as_recorded(state.workspace, state.pin),
            posts=filtered.posts,
            shards=len(shards),
        )


INDEX = Index()


def indexes_of(state: WorkspaceState, weeks: Iterable[Week]) -> dict[Week, Indexed]:
    return {week: indexed for week in weeks if (indexed := INDEX.result(state, week))}
