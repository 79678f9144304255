"""Lists of rising numbers by key, which grow in place."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagdrift.errors import UsageError
from tagdrift.methods.ranker.compiled import (
    Keys,
    Places,
    kernel,
    keys_of,
    places,
    run_numbers,
    starts_of,
)

Slots = NDArray[Any]

# A key's list is `entries[start : start + length]`, with `room` to grow and `coming` yet to add.
_SLOT = np.dtype([("key", "i8"), *((name, "i4") for name in ("start", "length", "room", "coming"))])
_MOST_ENTRIES = 2**31 - 1
MIXER = 0x2545F4914F6CDD1D  # odd, and with no pattern in its bits


@dataclass(frozen=True)
class Postings:
    """For each key that was looked up, a run of `entries`."""

    entries: Places
    starts: Places
    ends: Places

    @property
    def counts(self) -> Places:
        return self.ends - self.starts

    @property
    def first(self) -> Places:
        return np.where(self.counts, self.entries.take(self.starts, mode="clip"), np.int32(-1))

    @property
    def last(self) -> Places:
        return np.where(self.counts, self.entries[self.ends - 1], np.int32(-1))

    def newest(self, most: int | Places) -> "Postings":
        return Postings(self.entries, places(np.maximum(self.starts, self.ends - most)), self.ends)

    def before(self, limits: ArrayLike) -> "Postings":
        """Only the entries below each key's limit."""
        limits = places(np.broadcast_to(limits, self.ends.shape))
        return Postings(
            self.entries, self.starts, _cut(self.entries, self.starts, self.ends, limits)
        )

    def flat(self) -> tuple[Places, Places]:
        """Every entry, and before it the place of its key."""
        starts = starts_of(self.counts)
        keys = run_numbers(starts)
        return keys, self.entries[np.arange(len(keys)) + (self.starts - starts[:-1])[keys]]

    def padded(self, width: int) -> Places:
        """A row for each key: its newest entries, newest first."""
        at = self.ends[:, None] - np.arange(1, width + 1, dtype=np.int32)
        return np.where(at < self.starts[:, None], np.int32(-1), self.entries.take(at, mode="clip"))


class InvertedIndex:
    """A hash table of lists that lie in one array. An append costs no more as it grows."""

    def __init__(self) -> None:
        self._slots: Slots = np.zeros(64, _SLOT)
        self._entries: Places = np.zeros(64, np.int32)
        self._keys = self._used = 0

    def append(self, keys: ArrayLike, values: ArrayLike) -> None:
        """No value may be below one that its key has. One that it has is not added again."""
        keys, values, done = keys_of(keys), places(values), 0
        while True:
            done, self._keys = _announce(self._slots, keys, done, self._keys)
            if done == len(keys):
                break
            self._slots = _rehashed(self._slots, np.zeros(2 * len(self._slots), _SLOT))
        done = 0
        while True:
            done, self._used = _fill(self._slots, self._entries, keys, values, done, self._used)
            if done == len(keys):
                break
            self._make_room(len(keys))

    def _make_room(self, coming: int) -> None:
        size = 3 * int(self._slots["room"].sum()) + coming  # pages take memory only once written to
        if size > _MOST_ENTRIES:
            raise UsageError(
                "The learned ranker takes about 6 million posts, and its weeks have more.",
                "Lower `window_posts` under [knn], or run with `--ranker frequency`.",
            )
        roomier = np.zeros(size, np.int32)
        self._used = _compacted(self._slots, self._entries, roomier)
        self._entries = roomier

    def __getitem__(self, keys: ArrayLike) -> Postings:
        return Postings(self._entries, *_find(self._slots, keys_of(keys)))


@kernel
def _slot_of(slots: Slots, key: int) -> int:
    """The key's own, or else the free one that it would take."""
    place = ((key ^ key >> 32) * MIXER >> 31) & len(slots) - 1
    while slots[place].key != key and (slots[place].room or slots[place].coming):
        place = place + 1 & len(slots) - 1
    return place


@kernel
def _announce(slots: Slots, keys: Keys, first: int, taken: int) -> tuple[int, int]:
    """Counts what each key is about to get, until the table is crowded."""
    for at in range(first, len(keys)):
        if 3 * taken > 2 * len(slots):
            return at, taken
        slot = slots[_slot_of(slots, keys[at])]
        taken += not (slot.room or slot.coming)
        slot.key = keys[at]
        slot.coming += 1
    return len(keys), taken


@kernel
def _rehashed(slots: Slots, larger: Slots) -> Slots:
    for slot in slots:
        if slot.room or slot.coming:
            larger[_slot_of(larger, slot.key)] = slot
    return larger


@kernel
def _fill(
    slots: Slots, entries: Places, keys: Keys, values: Places, first: int, used: int
) -> tuple[int, int]:
    """Moves each list that would overflow to the end, until `entries` is full."""
    for at in range(first, len(keys)):
        slot = slots[_slot_of(slots, keys[at])]
        if slot.length + slot.coming > slot.room:
            room = max(2 * slot.room, slot.length + slot.coming)
            if used + room > len(entries):
                return at, used
            for moved in range(slot.length):
                entries[used + moved] = entries[slot.start + moved]
            slot.start, slot.room = used, room
            used += room
        slot.coming = 0
        if not slot.length or entries[slot.start + slot.length - 1] != values[at]:
            entries[slot.start + slot.length] = values[at]
            slot.length += 1
    return len(keys), used


@kernel
def _compacted(slots: Slots, entries: Places, roomier: Places) -> int:
    """Moves every list, leaving behind the places that lists have outgrown."""
    used = 0
    for slot in slots:
        for moved in range(slot.length):
            roomier[used + moved] = entries[slot.start + moved]
        slot.start = used
        used += slot.room
    return used


@kernel
def _find(slots: Slots, keys: Keys) -> tuple[Places, Places]:
    starts, ends = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        slot = slots[_slot_of(slots, keys[at])]
        starts[at], ends[at] = slot.start, slot.start + slot.length
    return starts, ends


@kernel
def _cut(entries: Places, starts: Places, ends: Places, limits: Places) -> Places:
    cuts = np.empty(len(starts), np.int32)
    for at in range(len(starts)):
        low, high = np.int64(starts[at]), np.int64(ends[at])
        if low < high and entries[high - 1] < limits[at]:
            low = high
        while low < high:
            middle = low + high >> 1
            is_below = entries[middle] < limits[at]
            low, high = (middle + 1 if is_below else low), (high if is_below else middle)
        cuts[at] = low
    return cuts
