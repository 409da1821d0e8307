"""The memory bound: one page at a time loses the phrases that matter least."""

from typing import Any

import numpy as np

from expert_pool.experts.phrases import PAGES
from expert_pool.experts.phrases.table import DROPPED, ERA, ERAS, NEXT_PAGE, Table, drop, page_of, page_span
from expert_pool.kernels.compiler import inline, tight_kernel

_LEVELS_PER_ERA = 3  # Going unseen for a whole round of the pages halves a phrase's count.
_LEVELS_FOR_CELLS = 2
_SHARE_DROPPED = 1 / 8


@tight_kernel
def evict_page(table: Table) -> bool:
    """Thin the next page, or return False if the list of dropped keys needs room first.

    What goes depends on the page's phrases alone, not on their slots, which differ after a restart.
    """
    slots, counts, page = table.slots, table.counts, table.counts[NEXT_PAGE]
    first, end = page_span(slots, page)
    if 0 < len(table.dropped) < counts[DROPPED] + end - first:
        return False
    mask, present, dropped, cutoff = len(slots) - 1, 0, 0, 1 << 16
    for place in range(first, end):
        if _is_on_page(slots[place & mask], page):
            present += 1
            cutoff = min(cutoff, _worth(slots[place & mask], counts[ERA]))
    while dropped < present * _SHARE_DROPPED:
        next_cutoff = 1 << 16
        for place in range(end - 1, first - 1, -1):  # Backward, as dropping moves later phrases.
            slot = slots[place & mask]
            if not _is_on_page(slot, page):
                continue
            if _worth(slot, counts[ERA]) > cutoff:
                next_cutoff = min(next_cutoff, _worth(slot, counts[ERA]))
                continue
            if len(table.dropped):
                table.dropped[counts[DROPPED]] = slot["key"]
                counts[DROPPED] += 1
            drop(table, np.uint64(place & mask))
            dropped += 1
        cutoff = next_cutoff
    counts[NEXT_PAGE] = (page + 1) % PAGES
    counts[ERA] = (counts[ERA] + (page + 1 == PAGES)) % ERAS
    return True


@inline
def _is_on_page(slot: Any, page: int) -> bool:
    return slot["key"] != 0 and page_of(slot["key"]) == page


@inline
def _worth(slot: Any, era: int) -> int:
    age = (era - slot["era"]) % ERAS
    return slot["level"] + _LEVELS_FOR_CELLS * (slot["length"] > 0) - _LEVELS_PER_ERA * age
