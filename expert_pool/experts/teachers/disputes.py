"""Which labels are disputed, and so do not yet teach the shared model.

One surprising label is more often a slip or a matter of taste than news. But when they keep coming the
meaning of a label has changed, so each adds to the label's dissent, and enough dissent lets them through.
"""

import numpy as np
from numpy.typing import NDArray

from expert_pool.examples.truth import YES, Truth
from expert_pool.experts.interface import Floats
from expert_pool.kernels.compiler import tight_kernel

OUTVOTED, UNVOTED, BACKED = -1, 0, 1  # What other teachers have said of the same sender.
SURE = 0.4  # A refined prototype scores its label's documents about 1, and the others about -1.
# In a burst of contradictions, even the labels that the model was unsure of are likely to be part of it.
BURST, BURST_FADING, SURE_IN_A_BURST = 1.5, 0.85, -0.3
RELIEF = 0.25  # What a label that agrees with a sure verdict takes off the dissent.
MOST_DISSENT_NEEDED, SHARE_NEEDED = 40, 1 / 8  # The share is of the examples that a label contradicts.
FEWEST_TO_RULE_OUT = 20  # Examples of a label. With fewer, it is a sure no everywhere.
DISSENT, RECENT = range(2)


@tight_kernel
def find_disputes(
    margins: Floats,
    truth: Truth,
    votes: NDArray[np.int64],
    weights: NDArray[np.float64],
    counts: Floats,
    levels: NDArray[np.float64],
    disputed: NDArray[np.bool_],
) -> None:
    """Fill `disputed[document, column]`. A document's weight is its teacher's, or zero to pass it by.

    `counts` are by verdict, no or yes, and by column. So are `levels[DISSENT]` and `levels[RECENT]`, which
    is a fading count of that verdict's sure contradictions.
    """
    known = 0
    for column in range(counts.shape[1]):
        known += counts[1, column] > 0
    dissent, recent = levels[DISSENT], levels[RECENT]
    for document in range(len(truth)):
        has_dispute = False
        # Among many labels most are a sure no, which alone contradicts nothing.
        for verdict in range(0 if known == 1 else 1, 2 if weights[document] else 0):
            for column in range(counts.shape[1]):
                margin, sign = margins[document, column] * (2 * verdict - 1), truth[document, column]
                if (margin <= SURE and not recent[verdict, column]) or not (sign and counts[verdict, column]):
                    continue
                differs, before = (sign == YES) != verdict, recent[verdict, column]
                recent[verdict, column] = BURST_FADING * before * (before > 0.1) + (differs and margin > SURE)
                if margin > (SURE_IN_A_BURST if differs and before > BURST else SURE):
                    needed = min(counts[verdict, column] * SHARE_NEEDED, MOST_DISSENT_NEEDED)
                    after = dissent[verdict, column] + (weights[document] if differs else -RELIEF)
                    dissent[verdict, column] = min(max(after, 0), 2 * needed)
                    if differs and votes[document] != BACKED and after < needed:
                        disputed[document, column] = has_dispute = True
        for column in range(counts.shape[1] if has_dispute else 0):  # The label given in its place.
            is_ruled_out = margins[document, column] < -SURE and counts[1, column] >= FEWEST_TO_RULE_OUT
            disputed[document, column] |= is_ruled_out and truth[document, column] == YES
