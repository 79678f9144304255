"""The draft stage: a sample of a week's posts as people would type them, with their vectors."""

from typing import TYPE_CHECKING

from tagdrift.digests import digest
from tagdrift.pipeline.stage import StoredStage
from tagdrift.pipeline.stages.encode import pinned_encoder
from tagdrift.pipeline.stages.filter import FILTER, WRITTEN
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import InputsChanged, Writer, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

if TYPE_CHECKING:
    from tagdrift.methods.interface import Drafts


class Drafted(Manifest, frozen=True):
    """The drafts, and a vector for each distinct text. An erasure reuses those, as `encode`'s."""

    source: dict[str, str]  # the filter stage's files


def draft_name(encoder: str) -> str:
    return f"draft.{encoder}"


class Draft(StoredStage[Drafted]):
    name = "draft"
    manifest = Drafted
    is_local = True

    def key(self, state: WorkspaceState) -> str:
        return draft_name(state.encoder)

    def fingerprint(self, state: WorkspaceState, week: Week) -> str | None:
        filtered = FILTER.result(state, week)
        return digest(filtered.files, state.encoder) if filtered and filtered.posts else None

    @retry_on_swap
    def run(self, workspace: Workspace, week: Week, force: bool = False) -> None:
        filtered = FILTER.result(WorkspaceState(workspace), week)
        if filtered and filtered.posts and WRITTEN not in filtered.files:  # as in format 1
            FILTER.run(workspace, week, force=True)
        super().run(workspace, week, force)

    def build(self, state: WorkspaceState, writer: Writer, week: Week, fingerprint: str) -> Drafted:
        import numpy as np

        from tagdrift.pipeline.vector_cache import VectorCache, hashes_of
        from tagdrift.posts.drafts import drafts_of
        from tagdrift.storage.tables import load_posts

        filtered = FILTER.result(state, week)
        if not filtered or WRITTEN not in filtered.files:
            raise InputsChanged
        written = load_posts(writer.store, filtered, WRITTEN)[WRITTEN]
        drafts = drafts_of(load_posts(writer.store, filtered), written)
        files = {"drafts": writer.add("drafts.parquet", drafts.write_parquet)}
        if drafts.height:
            hashes, firsts = np.unique(hashes_of(drafts["text"].to_list()), return_index=True)
            cache = VectorCache(writer.store, self.result(state, week))
            if len(missing := cache.missing(hashes)):
                texts = drafts["text"].gather(firsts[missing]).to_list()
                cache.add(hashes[missing], pinned_encoder(state).encode(texts))
            files |= cache.save_in_order(writer, hashes)
        return Drafted(fingerprint=fingerprint, files=files, weeks=[week], source=filtered.files)

    def clear_cache(self, workspace: Workspace, week: Week) -> None:
        with workspace.week(week).writing() as writer:
            self.retract(WorkspaceState(workspace), writer)


DRAFT = Draft()


def drafts_in(state: WorkspaceState, week: Week, posts_file: str) -> "Drafts":
    """None, unless they are of the week's posts as that file has them."""
    import numpy as np

    from tagdrift.methods.interface import Drafts
    from tagdrift.pipeline.vector_cache import hashes_of
    from tagdrift.storage.tables import load_posts, load_vectors

    store, drafted = state.workspace.week(week), DRAFT.result(state, week)
    if not drafted or drafted.source["posts"] != posts_file or "vectors" not in drafted.files:
        return Drafts.none()
    rows = load_posts(store, drafted, "drafts")
    places = np.searchsorted(
        load_vectors(store, drafted, "hashes"), hashes_of(rows["text"].to_list())
    )
    return Drafts(rows, load_vectors(store, drafted)[places])
