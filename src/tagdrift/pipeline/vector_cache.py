"""A week's vectors, found by the hashes of their texts. They are saved in parts, or as one."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tagdrift.digests import text_hashes
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import ArtifactStore, Writer
from tagdrift.storage.tables import load_vectors, write_array

Hashes = NDArray[np.uint64]
Part = tuple[Hashes, NDArray[np.float16]]


def hashes_of(texts: Sequence[str]) -> Hashes:
    return np.asarray(text_hashes(texts) if texts else [], np.uint64)


class VectorCache:
    def __init__(self, store: ArtifactStore, stored: Manifest | None) -> None:
        self._files = dict(stored.files) if stored else {}
        self._store, self._stored = store, stored
        self._roles = [role for role in self._files if role.startswith("hashes")]
        self._stored_hashes = [np.load(store.checked(self._files[role])) for role in self._roles]
        self._added: list[Part] = []

    @property
    def hashes(self) -> Hashes:
        """Of the stored vectors."""
        return np.concatenate([hashes_of([]), *self._stored_hashes])

    def missing(self, hashes: Hashes) -> NDArray[np.intp]:
        held = np.concatenate([self.hashes, *(added for added, _ in self._added)])
        return np.flatnonzero(~np.isin(hashes, held))

    def borrow(self, other: "VectorCache", hashes: Hashes) -> None:
        """Takes those that it lacks and `other`, of the same encoder, has stored."""
        for stored, vectors in other._stored_parts():
            if (is_wanted := np.isin(stored, hashes[self.missing(hashes)])).any():
                self.add(stored[is_wanted], vectors[is_wanted])

    def add(self, hashes: Hashes, vectors: NDArray[np.float16]) -> None:
        self._added.append((hashes, vectors))

    def save(self, writer: Writer) -> dict[str, str]:
        """Writes the part that was added last, and returns the files of all parts."""
        self._files |= _write(writer, self._added[-1], suffix=f"-{len(self._files)}")
        return dict(self._files)

    def save_in_order(self, writer: Writer, hashes: Hashes, prefix: str = "") -> dict[str, str]:
        """Writes just these vectors, as one part, in files whose names have that prefix."""
        parts = [*self._stored_parts(), *self._added]
        return _write(writer, (hashes, _in_order(parts, hashes)), prefix=prefix)

    def _stored_parts(self) -> Iterator[Part]:
        for role, hashes in zip(self._roles, self._stored_hashes, strict=True):
            assert self._stored
            yield hashes, load_vectors(self._store, self._stored, role.replace("hashes", "vectors"))


def _write(writer: Writer, part: Part, suffix: str = "", prefix: str = "") -> dict[str, str]:
    return {
        f"hashes{suffix}": writer.add(f"{prefix}hashes.npy", partial(write_array, part[0])),
        f"vectors{suffix}": writer.add(f"{prefix}vectors.npy", partial(write_array, part[1])),
    }


def _in_order(parts: list[Part], hashes: Hashes) -> NDArray[np.float16]:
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
