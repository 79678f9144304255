"""A new workspace's encoder, by the language of its posts."""

import logging
import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from tagdrift.errors import SourceError
from tagdrift.pipeline.intake.files import all_sources, unread_files
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.settings.document import read_document
from tagdrift.storage.workspace import SETTINGS, Workspace

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger(__name__)

MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_WEEKS, _FILES, _TEXTS = 20, 5, 400  # that are looked at
_FEWEST_BYTES = 20  # a shorter text tells no language


def encoder_for_language(workspace: Workspace, new_sources: list[str]) -> dict[str, object]:
    """The settings to change. There are none once an encoder has been named or pinned."""
    if workspace.encoders().manifest_names() or _names_a_model(workspace):
        return {}
    if (share := foreign_share(_sample_texts(WorkspaceState(workspace), new_sources))) <= 0.5:
        return {}
    log.warning(
        "About %.0f%% of the posts are not in English, so the encoder is %s. "
        "`tagdrift run --encoder` names another.",
        100 * share,
        MULTILINGUAL_MODEL,
    )
    return {"encoder.model": MULTILINGUAL_MODEL}


def foreign_share(texts: list[str]) -> float:
    """Of the texts that are long enough to tell, those that are not English."""
    if not (telling := [text for text in texts if len(text.encode()) >= _FEWEST_BYTES]):
        return 0
    import py3langid

    return sum(py3langid.classify(text.lower())[0] != "en" for text in telling) / len(telling)


def _names_a_model(workspace: Workspace) -> bool:
    """Even the default one, which the settings alone would not show."""
    written = tomllib.loads(read_document(workspace.root / SETTINGS)).get("encoder", {})
    variables = {"TAGDRIFT_ENCODER", "TAGDRIFT_ENCODER__MODEL"}
    return "model" in written or not variables.isdisjoint(map(str.upper, os.environ))


def _sample_texts(state: WorkspaceState, new_sources: list[str]) -> list[str]:
    import polars as pl

    from tagdrift.posts.hashtags import without_hashtags

    if not (tables := [*_stored(state), *_unread(state, new_sources)]):
        return []
    texts = pl.concat(table.select("text") for table in tables)
    words = without_hashtags(pl.col("text").str.replace_all(r"[@$]\w+", " ")).str.head(300)
    return texts.gather_every(len(texts) // _TEXTS + 1).select(words).to_series().to_list()


def _stored(state: WorkspaceState) -> Iterator["pl.DataFrame"]:
    from tagdrift.storage.tables import load_posts

    weeks = [(key, file, week) for key, file in state.hydrated.items() for week in file.kept]
    for key, file, week in weeks[:: len(weeks) // _WEEKS + 1]:
        yield load_posts(state.workspace.source(key), file, week, ["text"])


def _unread(state: WorkspaceState, new_sources: list[str]) -> Iterator["pl.DataFrame"]:
    """The starts of some files. The run says what is wrong with any that is refused."""
    from tagdrift.sources.reader import read_rows

    files = unread_files(state, [*new_sources, *all_sources(state.workspace)])
    for file in files[:: len(files) // _FILES + 1]:
        with suppress(SourceError, StopIteration):
            yield next(read_rows(file.path, state.settings.read)).drop_nulls("text")
