"""The encode stage: a vector for each post, made only if its text has none yet."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.digests import text_hashes
from tagdrift.encoders.interface import Encoder
from tagdrift.encoders.options import STATIC, is_static
from tagdrift.jobs.encoder import pinned_encoder
from tagdrift.jobs.stage import stage_job
from tagdrift.progress import progress_bar
from tagdrift.stages import Stage
from tagdrift.storage.history import load_posts, load_vectors, write_array
from tagdrift.storage.manifests import Encoded, encode_name
from tagdrift.storage.shelf import Shelf, Writer
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

# The most work that a kill can lose.
POSTS_PER_PART = {"cpu": 4_096, "cuda": 131_072, STATIC: 1_048_576}
_UNDER_WAY = "under way"

Part = tuple[NDArray[np.uint64], NDArray[np.float16]]  # hashes of texts, and their vectors


@stage_job(Stage.ENCODE)
def encode_posts(survey: Survey, writer: Writer, week: Week, _force: bool) -> None:
    filtered, fingerprint = survey.filtered(week), survey.wanted_encode(week)
    name = encode_name(survey.encoder)
    if not (filtered and fingerprint):
        return writer.retract(name)
    texts = load_posts(writer.shelf, filtered)["text"]
    hashes = np.asarray(text_hashes(texts.to_list()))

    stored = survey.encoded(week)
    files = dict(stored.files) if stored else {}
    parts = list(_stored_parts(writer, stored)) if stored else []
    known = np.concatenate([hashes[:0], *(part_hashes for part_hashes, _ in parts)])
    missing = np.flatnonzero(~np.isin(hashes, known))
    if len(missing):
        done = 0
        encoder = pinned_encoder(survey)
        for positions, vectors in _encode_in_parts(encoder, texts, missing, week):
            parts.append((hashes[positions], vectors))
            if (done := done + len(positions)) < len(missing):
                files |= _add_part(writer, parts[-1], suffix=f"-{len(files)}")
                writer.publish(name, Encoded(fingerprint=_UNDER_WAY, files=files, weeks=[week]))
                if _is_awaited(survey.workspace, week):
                    return None  # the week stays stale, for the next pass

    files = _add_part(writer, (hashes, _in_order(parts, hashes)), suffix="")
    encoded = _count_handed_in(writer, stored) + len(missing)
    manifest = Encoded(fingerprint=fingerprint, files=files, weeks=[week], encoded=encoded)
    return writer.publish(name, manifest)


def hand_in(survey: Survey, writer: Writer, week: Week, part: Part) -> None:
    """Stores vectors that were made without the week's lock, for `encode_posts` to find."""
    stored = survey.encoded(week)
    files = dict(stored.files) if stored else {}
    files |= _add_part(writer, part, suffix=f"-{len(files)}")
    encoded = _count_handed_in(writer, stored) + len(part[0])
    manifest = Encoded(fingerprint=_UNDER_WAY, files=files, weeks=[week], encoded=encoded)
    writer.publish(encode_name(survey.encoder), manifest)


def forget_vectors(workspace: Workspace, week: Week) -> None:
    """Has the next encoding start afresh. The week's shards go on serving until then."""
    with workspace.week(week).writing() as writer:
        writer.retract(encode_name(Survey(workspace).encoder))


def keep_only_vectors_in_use(survey: Survey, writer: Writer, week: Week) -> None:
    """Drops those of texts that the week no longer has, under every encoder and loading none."""
    filtered = survey.filtered(week)
    texts = load_posts(writer.shelf, filtered)["text"].to_list() if filtered else []
    in_use = np.asarray(text_hashes(texts)) if texts else np.empty(0, np.uint64)
    for name, stored in writer.shelf.read_all(Encoded, encode_name("*")).items():
        hashes = stored_hashes(writer.shelf, stored) if writer.shelf.holds(stored) else in_use[:0]
        if not len(kept := np.intersect1d(hashes, in_use)):
            writer.retract(name)
        elif len(kept) < len(hashes):
            part = kept, _in_order(list(_stored_parts(writer, stored)), kept)
            files = _add_part(writer, part, suffix="")
            writer.publish(name, Encoded(fingerprint=_UNDER_WAY, files=files, weeks=[week]))


def stored_hashes(shelf: Shelf, stored: Encoded) -> NDArray[np.uint64]:
    roles = (role for role in stored.files if role.startswith("hashes"))
    return np.concatenate([np.load(shelf.path(stored, role)) for role in roles])


def _count_handed_in(writer: Writer, stored: Encoded | None) -> int:
    """Also adds the time that they took to the writer's."""
    if not (stored and stored.fingerprint == _UNDER_WAY and stored.encoded):
        return 0
    writer.earlier_seconds += stored.seconds
    return stored.encoded


def _is_awaited(workspace: Workspace, week: Week) -> bool:
    """Whether an erasure has taken rows out of the week, and needs its lock to go on."""
    is_affected = any(week in request.weeks for request in workspace.entries().pending.values())
    return is_affected and Survey(workspace).is_stale(week, Stage.FILTER)


def _encode_in_parts(
    encoder: Encoder, texts: pl.Series, missing: NDArray[np.intp], week: Week
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float16]]]:
    size = POSTS_PER_PART[STATIC if is_static(encoder.pin.model) else encoder.device]
    with progress_bar(f"{week} encoding", len(missing), "posts") as bar:
        for start in range(0, len(missing), size):
            positions = missing[start : start + size]
            yield positions, encoder.encode(texts.gather(positions).to_list(), bar.update)


def _stored_parts(writer: Writer, stored: Encoded) -> Iterator[Part]:
    for role in stored.files:
        if role.startswith("hashes"):
            vectors = load_vectors(writer.shelf, stored, role.replace("hashes", "vectors"))
            yield np.load(writer.shelf.path(stored, role)), vectors


def _add_part(writer: Writer, part: Part, suffix: str) -> dict[str, str]:
    return {
        f"hashes{suffix}": writer.add("hashes.npy", partial(write_array, part[0])),
        f"vectors{suffix}": writer.add("vectors.npy", partial(write_array, part[1])),
    }


def _in_order(parts: list[Part], hashes: NDArray[np.uint64]) -> NDArray[np.float16]:
    if np.array_equal(parts[-1][0], hashes):
        return parts[-1][1]  # the week was one part, and a copy would double its memory
    ordered = np.empty((len(hashes), parts[0][1].shape[1]), dtype=np.float16)
    by_hash = np.argsort(hashes)
    ascending = hashes[by_hash]
    for part_hashes, vectors in parts:
        places = np.searchsorted(ascending, part_hashes).clip(max=len(hashes) - 1)
        wanted = ascending[places] == part_hashes
        ordered[by_hash[places[wanted]]] = vectors[wanted]
    return ordered
