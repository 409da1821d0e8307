"""Which labels are below which, by column. A child implies its parents, of which it may have several."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from expert_pool.kernels.compiler import tight_kernel


def reachable(start: int, step: Callable[[int], Iterable[int]]) -> set[int]:
    """All that one or more steps lead to."""
    found, waiting = set[int](), [start]
    while waiting:
        new = set(step(waiting.pop())) - found
        found |= new
        waiting += new
    return found


class Hierarchy:
    def __init__(self, parents: Mapping[int, Sequence[int]]) -> None:
        above = {column: reachable(column, lambda one: parents.get(one, ())) for column in parents}
        # Rows that were read across several checkpoints may form a circle, which is left out.
        edges = [
            (child, one) for child in parents for one in parents[child] if child not in above.get(one, ())
        ]
        edges.sort(key=lambda edge: -len(above[edge[0]]))  # A label has more ancestors than any of its own.
        self._edges = np.array(edges, np.int64).reshape(-1, 2)
        self.ancestors = {child: sorted(above[child]) for child, _ in edges}  # Of those that have any.
        self.children: dict[int, list[int]] = {}
        for child, parent in edges:
            self.children.setdefault(parent, []).append(child)

    def lifted(self, log_odds: NDArray[np.float32]) -> NDArray[np.float32]:
        """`[document, column]`, with each label at least as likely as any below it."""
        if self.ancestors:
            _lift(log_odds := log_odds.copy(), self._edges)
        return log_odds

    def source_of(self, lifted: NDArray[np.float32], column: int) -> int:
        """The label whose own score this one has, in one document's row."""
        while same := [child for child in self.children.get(column, ()) if lifted[child] == lifted[column]]:
            column = same[0]
        return column

    def narrowest(self, columns: NDArray[np.int64]) -> NDArray[np.int64]:
        """Those that are above none of the others."""
        if not self.ancestors:
            return columns
        return columns[
            ~np.isin(columns, [one for column in columns for one in self.ancestors.get(column, ())])
        ]

    def with_ancestors(self, columns: Sequence[int]) -> set[int]:
        return set(columns).union(*(self.ancestors.get(column, ()) for column in columns))

    def ranked(self, columns: Iterable[int], lifted: NDArray[np.float32]) -> list[int]:
        """Highest first, and a parent before its child."""
        return sorted(columns, key=lambda one: (-lifted.item(one), len(self.ancestors.get(one, ())), one))


@tight_kernel
def _lift(log_odds: NDArray[np.float32], edges: NDArray[np.int64]) -> None:
    for document in range(len(log_odds)):
        row = log_odds[document]
        for edge in range(len(edges)):
            child, parent = edges[edge, 0], edges[edge, 1]
            row[parent] = max(row[parent], row[child])
