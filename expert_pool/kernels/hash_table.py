"""Open addressing, for any array of slots that have a `key`. Its length is a power of two, and 0 is empty."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from expert_pool.kernels.compiler import inline, tight_kernel


@inline
def home(slots: NDArray[Any], key: np.uint64) -> np.uint64:
    """The top bits decide, so keys lie roughly in order."""
    return (key >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32)


@inline
def after(slots: NDArray[Any], place: np.uint64) -> np.uint64:
    return place + np.uint64(1) & np.uint64(len(slots) - 1)


@inline
def find(slots: NDArray[Any], key: np.uint64) -> np.uint64:
    """The slot that holds a key, or else the empty one where it would go."""
    place = home(slots, key)
    while slots[place]["key"] != key and slots[place]["key"] != 0:
        place = after(slots, place)
    return place


@tight_kernel
def insert_all(entries: NDArray[Any], slots: NDArray[Any]) -> None:
    for place in range(len(entries)):
        if entries[place]["key"]:
            slots[find(slots, entries[place]["key"])] = entries[place]


def hash_table(entries: NDArray[Any], size: int) -> NDArray[Any]:
    """A table of more than `size` slots that holds the entries, which may be another table."""
    slots = np.zeros(1 << size.bit_length(), entries.dtype)
    insert_all(entries, slots)
    return slots
