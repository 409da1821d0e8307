"""The memory bound: one page at a time loses the phrases that matter least."""

import numpy as np
from numpy.typing import NDArray

from expert_pool.experts.phrases import PAGES
from expert_pool.experts.phrases.table import ERA, ERAS, NEXT_PAGE, Table, drop, page_places, size_bytes
from expert_pool.kernels.compiler import kernel

_LEVELS_PER_ERA = 3  # Going unseen for a whole round of the pages halves a phrase's count.
_LEVELS_FOR_CELLS = 2
_SHARE_DROPPED = 1 / 8


@kernel
def evict(table: Table, bound_bytes: float) -> NDArray[np.uint64]:
    """Returns the keys dropped. They depend on the phrases, not on their slots, which a restart changes."""
    slots, counts, dropped = table.slots, table.counts, []
    while size_bytes(counts) > bound_bytes:
        places = page_places(slots, counts[NEXT_PAGE])
        worths, by_worth = np.empty_like(places), np.zeros(_LEVELS_PER_ERA * ERAS + 256, np.int64)
        for index, place in enumerate(places):
            slot, youth = slots[place], ERAS - (counts[ERA] - slots[place]["era"]) % ERAS
            worths[index] = slot["level"] + _LEVELS_FOR_CELLS * (slot["length"] > 0) + _LEVELS_PER_ERA * youth
            by_worth[worths[index]] += 1
        cutoff, wanted = -1, len(places) * _SHARE_DROPPED
        while wanted > 0:
            cutoff += 1
            wanted -= by_worth[cutoff]
        for index in range(len(places) - 1, -1, -1):  # Backward, as dropping moves later phrases.
            if worths[index] <= cutoff:
                dropped.append(slots[places[index]]["key"])
                drop(table, np.uint64(places[index]))
        counts[NEXT_PAGE] = (counts[NEXT_PAGE] + 1) % PAGES
        counts[ERA] = (counts[ERA] + (counts[NEXT_PAGE] == 0)) % ERAS
    return np.array(dropped)
