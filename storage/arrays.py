"""Arrays that took minutes to make, kept for the next run that wants the same."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

from tagdrift.storage.history import load_vectors, write_array
from tagdrift.storage.manifests import Manifest
from tagdrift.storage.shelf import Shelf
from tagdrift.weeks import Week


def stored_array(
    shelf: Shelf,
    name: str,
    fingerprint: str,
    weeks: list[Week],
    make: Callable[[], NDArray[Any]],
    is_current: Callable[[], bool],
) -> NDArray[Any]:
    """An erasure in any of its `weeks` drops it."""
    stored = shelf.read(name, Manifest)
    if stored and stored.fingerprint == fingerprint and shelf.holds(stored):
        return load_vectors(shelf, stored, "array")
    array = make()
    with shelf.writing() as writer:
        files = {"array": writer.add(f"{name}.npy", partial(write_array, array))}
        manifest = Manifest(fingerprint=fingerprint, weeks=weeks, files=files, on_erase="drop")
        writer.publish(name, manifest, lambda: fingerprint if is_current() else None)
    return array
