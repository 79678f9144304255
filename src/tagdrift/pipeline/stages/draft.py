"""The draft stage: a sample of a week's posts as people would type them, with their vectors."""

from typing import TYPE_CHECKING

from tagdrift.digests import digest
from tagdrift.pipeline.stage import StoredStage
from tagdrift.pipeline.stages.encode import ENCODE, pinned_encoder
from tagdrift.pipeline.stages.filter import FILTER, WRITTEN
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import InputsChanged, Writer, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

if TYPE_CHECKING:
    import polars as pl

    from tagdrift.methods.interface import Drafts

FILE_PREFIX = "draft-"  # of its vectors, which lie beside those of the posts


class Drafted(Manifest, frozen=True):
    """The drafts, and a vector for each distinct text. An erasure reuses those, as `encode`'s."""

    source: dict[str, str]  # the filter stage's files

    @property
    def is_whole(self) -> bool:
        """A week may have no draft, and an erasure may leave only the vectors."""
        return self.files.keys() >= {"drafts", "vectors"}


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

        filtered, drafts = FILTER.result(state, week), todays_drafts(state, week)
        if not filtered or drafts is None:
            raise InputsChanged
        files = {"drafts": writer.add("drafts.parquet", drafts.write_parquet)}
        if drafts.height:
            hashes, firsts = np.unique(hashes_of(drafts["text"].to_list()), return_index=True)
            cache = VectorCache(writer.store, self.result(state, week))
            # A short post is its own draft.
            cache.borrow(VectorCache(writer.store, ENCODE.result(state, week)), hashes)
            if len(missing := cache.missing(hashes)):
                texts = drafts["text"].gather(firsts[missing]).to_list()
                cache.add(hashes[missing], pinned_encoder(state).encode(texts))
            files |= cache.save_in_order(writer, hashes, FILE_PREFIX)
        return Drafted(fingerprint=fingerprint, files=files, weeks=[week], source=filtered.files)

    def clear_cache(self, workspace: Workspace, week: Week) -> None:
        with workspace.week(week).writing() as writer:
            self.retract(WorkspaceState(workspace), writer)


DRAFT = Draft()


def drafts_file(state: WorkspaceState, week: Week) -> str | None:
    drafted = DRAFT.result(state, week)
    return drafted.files.get("drafts") if drafted else None


def todays_drafts(state: WorkspaceState, week: Week) -> "pl.DataFrame | None":
    """Of the filter stage's posts, if it has them as they were written."""
    from tagdrift.posts.drafts import drafts_of
    from tagdrift.storage.tables import load_posts

    store, filtered = state.workspace.week(week), FILTER.result(state, week)
    if not (filtered and filtered.posts and WRITTEN in filtered.files):
        return None
    written = load_posts(store, filtered, WRITTEN, [WRITTEN])[WRITTEN]
    return drafts_of(load_posts(store, filtered), written)


def drafts_in(state: WorkspaceState, week: Week, posts_file: str) -> "Drafts":
    """None, unless they are of the week's posts as that file has them."""
    import numpy as np

    from tagdrift.methods.interface import Drafts
    from tagdrift.pipeline.vector_cache import hashes_of
    from tagdrift.storage.tables import load_posts, load_vectors

    store, drafted = state.workspace.week(week), DRAFT.result(state, week)
    if not (drafted and drafted.is_whole and drafted.source["posts"] == posts_file):
        return Drafts.none()
    rows = load_posts(store, drafted, "drafts")
    places = np.searchsorted(
        load_vectors(store, drafted, "hashes"), hashes_of(rows["text"].to_list())
    )
    return Drafts(rows, load_vectors(store, drafted)[places])
