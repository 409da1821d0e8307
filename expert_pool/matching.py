"""The batch learners at work: one look-up of each term serves both prototypes and every rule."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.compiled import inline, kernel, tight_kernel
from expert_pool.lanes import prefetch
from expert_pool.pool.table import LANES, find, home
from expert_pool.pool.voting import LOOK_AHEAD, add_cells, prefetch_row
from expert_pool.rocchio.vectors import damped
from expert_pool.text.phrases import TERM, WHOLE_WORD

# `test` numbers the terms that rules ask about, from 1.
TERM_SLOT = np.dtype([("key", np.uint64), ("row", np.uint32), ("test", np.uint32)], align=True)

# A term's row is a header and a cell for each label that gives it weight. Row 0 is for unknown words.
LENGTH, IDF = 0, 1
# The lanes of a cell, after its label. In a document's totals, the label's lane holds its best rule.
RULE, PLAIN, REFINED, NAME = range(LANES)


class Matcher(NamedTuple):
    slots: NDArray[Any]
    cells: NDArray[np.float32]
    biases: NDArray[np.float32]  # Of the refined prototypes.
    rule_starts: NDArray[np.int64]
    rule_tests: NDArray[np.int64]  # A test's number, or ~number if the term must be absent.
    rule_labels: NDArray[np.int64]
    # The rules that begin with test t are `by_first_test[first_test_starts[t]:first_test_starts[t + 1]]`.
    first_test_starts: NDArray[np.int64]  # Test 0 has those that need no term to be present.
    by_first_test: NDArray[np.int64]


@kernel
def index_terms(
    keys: NDArray[np.uint64], rows: NDArray[np.uint32], tests: NDArray[np.uint32], slots: NDArray[Any]
) -> None:
    for term in range(len(keys)):
        slot = slots[find(slots, keys[term])]
        slot["key"], slot["row"], slot["test"] = keys[term], rows[term], tests[term]


@tight_kernel
def match(
    matcher: Matcher,
    rule_weights: NDArray[np.float32],
    starts: NDArray[np.int64],
    phrases: NDArray[Any],
    scratch: NDArray[np.int64],
    matches: NDArray[np.float32],
    fired: NDArray[np.bool_],
) -> None:
    """Fill `matches[document, label, lane]` and `fired[document, rule]`. They and `scratch` start at 0."""
    slots, cells = matcher.slots, matcher.cells
    found, rows, last_holder, held = scratch[0], scratch[1], scratch[2], scratch[3]
    for document in range(len(starts) - 1):
        candidates, count, held_count = 0, 0, 1
        for place in range(starts[document], starts[document + 1]):
            found[candidates] = place
            candidates += phrases[place]["roles"] & TERM > 0
        for place in found[:candidates]:
            prefetch(slots, home(slots, phrases[place]["key"]))
        for place in found[:candidates]:
            slot = slots[find(slots, phrases[place]["key"])]
            prefetch(cells, slot["row"])
            last_holder[slot["test"]] = document + 1
            held[held_count] = slot["test"]
            held_count += slot["test"] > 0
            found[count], rows[count] = place, slot["row"]
            count += _counts(slot, phrases[place])

        totals, squares = matches[document], 1e-12
        for term in range(count):
            row = np.uint64(rows[term])
            prefetch_row(cells, rows[min(term + LOOK_AHEAD, count - 1)])
            value = damped(phrases[found[term]]["count"]) * cells[row, IDF]
            squares += value * value
            add_cells(totals, cells, rows[term] + 1, int(cells[row, LENGTH]), value)
        scale = np.float32(1 / math.sqrt(squares))
        for label in range(len(matcher.biases)):
            totals[label, RULE] = 0
            totals[label, PLAIN] *= scale
            totals[label, REFINED] = totals[label, REFINED] * scale + matcher.biases[label]

        for test in held[:held_count]:
            for rule in matcher.by_first_test[
                matcher.first_test_starts[test] : matcher.first_test_starts[test + 1]
            ]:
                if _fires(matcher, rule, last_holder, document + 1):
                    fired[document, rule] = True
                    label = matcher.rule_labels[rule]
                    totals[label, RULE] = max(totals[label, RULE], rule_weights[rule])


@inline
def _counts(slot: Any, phrase: Any) -> bool:
    """An unknown word adds to a document's length, as the words seen once did in training. Pairs did not."""
    return (slot["key"] != 0) | (phrase["roles"] & WHOLE_WORD > 0)


@inline
def _fires(matcher: Matcher, rule: int, last_holder: NDArray[np.int64], holder: int) -> bool:
    passes = True
    for test in matcher.rule_tests[matcher.rule_starts[rule] : matcher.rule_starts[rule + 1]]:
        passes &= (last_holder[max(test, ~test)] == holder) == (test > 0)
    return passes


@kernel
def term_weights(matcher: Matcher, phrases: NDArray[Any], label: int) -> NDArray[np.float32]:
    """Each of one document's phrases' part in a label's totals, as `[phrase, lane]`."""
    cells, parts, squares = matcher.cells, np.zeros((len(phrases), LANES), np.float32), 1e-12
    for place in range(len(phrases)):
        slot = matcher.slots[find(matcher.slots, phrases[place]["key"])]
        if phrases[place]["roles"] & TERM and _counts(slot, phrases[place]):
            row = np.int64(slot["row"])
            value = damped(phrases[place]["count"]) * cells[row, IDF]
            squares += value * value
            for cell in range(row + 1, row + 1 + int(cells[row, LENGTH])):
                if cells[cell, 0] == label:
                    parts[place, PLAIN], parts[place, REFINED] = (
                        value * cells[cell, PLAIN],
                        value * cells[cell, REFINED],
                    )
    for place in range(len(phrases)):
        parts[place, PLAIN] /= math.sqrt(squares)
        parts[place, REFINED] /= math.sqrt(squares)
    return parts
