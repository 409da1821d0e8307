"""Word vectors as they are kept: a row of bytes for each, found by its key."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.kernels.compiler import inline
from expert_pool.kernels.hash_table import hash_table

SLOT = np.dtype([("key", np.uint64), ("row", np.uint32), ("scale", np.float32)], align=True)


class Rows(NamedTuple):
    slots: NDArray[Any]
    values: NDArray[np.int8]

    @classmethod
    def of(cls, keys: NDArray[np.uint64], scales: NDArray[np.float32], values: NDArray[np.int8]) -> "Rows":
        """Of two rows with one key, the later is found."""
        entries = np.empty(len(keys), SLOT)
        entries["key"], entries["row"], entries["scale"] = keys, np.arange(len(keys)), scales
        return cls(hash_table(entries, 2 * len(keys)), values)


def quantized(vectors: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
    """A scale for each row, and the bytes that it multiplies."""
    scales = np.maximum(np.abs(vectors).max(1), np.float32(1e-12)) / np.float32(127)
    return scales, np.rint(vectors / scales[:, None]).astype(np.int8)


@inline
def add_vector(total: NDArray[np.float32], rows: Rows, place: np.uint64, weight: np.float32) -> None:
    """Add the row of the slot at `place`."""
    slot = rows.slots[place]
    values, factor = rows.values[slot["row"]], weight * slot["scale"]
    for dimension in range(len(values)):
        total[dimension] += factor * np.float32(values[dimension])
