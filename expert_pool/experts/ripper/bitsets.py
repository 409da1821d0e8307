"""Sets of documents as bits: document `d` is bit `d % 64` of word `d // 64`."""

from typing import Any

import numpy as np
from numba import int64
from numpy.typing import NDArray

from expert_pool.kernels.compiler import kernel
from expert_pool.kernels.intrinsics import intrinsic

Bitset = NDArray[np.int64]  # Signed, as numba turns a mix of signed and unsigned into floats.


def pack(members: NDArray[np.bool_]) -> Bitset:
    padding = np.zeros(-len(members) % 64, np.bool_)
    return np.packbits(np.concatenate((members, padding)), bitorder="little").view("<i8")


def unpack(bitset: Bitset, documents: int) -> NDArray[np.bool_]:
    return np.unpackbits(bitset.view(np.uint8), count=documents, bitorder="little").view(np.bool_)


@intrinsic
def bit_count(typing_context: Any, word: Any) -> Any:
    """One instruction; callable only from kernels."""
    return int64(int64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@kernel
def count_classes(documents: Bitset, positive: Bitset) -> tuple[int, int]:
    """How many of the documents are positive, and how many negative."""
    positives = negatives = 0
    for word in range(len(documents)):
        positives += bit_count(documents[word] & positive[word])
        negatives += bit_count(documents[word] & ~positive[word])
    return positives, negatives
