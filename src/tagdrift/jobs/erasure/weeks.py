"""Making a week again from its remaining rows, under every encoder and with the vectors it has."""

import logging
from dataclasses import replace

import numpy as np

from tagdrift.digests import text_hashes
from tagdrift.encoders.options import Pin
from tagdrift.errors import ModelError
from tagdrift.jobs.encode import encode_posts, keep_only_vectors_in_use, stored_hashes
from tagdrift.jobs.erasure.traces import Traces
from tagdrift.jobs.filter import filter_posts
from tagdrift.jobs.index import index_posts
from tagdrift.stages import Stage
from tagdrift.storage.history import load_posts
from tagdrift.storage.manifests import Encoded, Indexed, encode_name, index_name
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


def rebuild_week(workspace: Workspace, week: Week, with_shards: bool = True) -> int:
    """Returns how many posts had to be encoded. What was not built before is not built now."""
    shelf, encoded = workspace.week(week), 0
    with shelf.writing() as writer:
        if Survey(workspace).pruned(week):
            writer.retract_data()  # in case the pruning was killed
        elif shelf.data_files():
            filter_posts(workspace, week, force=True)
        for name, indexed in shelf.read_all(Indexed, index_name("*")).items():
            under = _under(workspace, indexed.pin) if with_shards else None
            made = _encode_and_index(under, week) if under else None
            if made is None:
                writer.retract(name)
            encoded += made or 0
        keep_only_vectors_in_use(Survey(workspace), writer, week)
    return encoded


def vectors_in(workspace: Workspace, weeks: list[Week]) -> int:
    return sum(
        len(stored_hashes(shelf, each))
        for shelf in map(workspace.week, weeks)
        for each in shelf.read_all(Encoded, encode_name("*")).values()
        if shelf.holds(each)
    )


def shard_entries(workspace: Workspace, traces: Traces) -> int:
    return sum(
        traces.files[shelf.location(each, "posts")]
        for shelf in map(workspace.week, traces.weeks)
        for each in shelf.read_all(Indexed, index_name("*")).values()
    )


def has_stray_vectors(workspace: Workspace, week: Week) -> bool:
    """Whether a vector or a shard is of anything but the week's posts as they now are."""
    shelf = workspace.week(week)
    with shelf.writing():
        filtered = Survey(workspace).filtered(week)
        texts = load_posts(shelf, filtered)["text"].to_list() if filtered else []
        posts = filtered and filtered.files["posts"]
        return any(
            not np.isin(stored_hashes(shelf, each), text_hashes(texts) if texts else []).all()
            for each in shelf.read_all(Encoded, encode_name("*")).values()
        ) or any(
            each.files["posts"] != posts
            for each in shelf.read_all(Indexed, index_name("*")).values()
        )


def _under(workspace: Workspace, pin: Pin) -> Workspace | None:
    """The workspace with the encoder of `pin` in its settings, if that is still to be had."""
    options = replace(workspace.settings.encoder, model=pin.model, max_tokens=pin.max_tokens)
    former = replace(workspace, settings=workspace.settings.model_copy(update={"encoder": options}))
    found = (each for each in (workspace, former) if Survey(each).encoder == pin.fingerprint)
    return next(found, None)


def _encode_and_index(workspace: Workspace, week: Week) -> int | None:
    is_due = Survey(workspace).is_stale(week, Stage.ENCODE)
    try:
        encode_posts(workspace, week)
    except ModelError as error:
        log.warning("%s has no shards until the next run. %s", week, error.cause)
        return None
    index_posts(workspace, week)
    survey = Survey(workspace)
    if not (encoded := survey.encoded(week)) or survey.is_stale(week, Stage.ENCODE):
        return None
    return encoded.encoded if is_due else 0
