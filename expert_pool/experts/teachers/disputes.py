"""Which labels are disputed, and so do not yet teach the shared model.

One surprising label is more often a slip or a matter of taste than news. But when they keep coming the
meaning of a label has changed, so each adds to the label's dissent, and enough dissent lets them through.
"""

import numpy as np
from numpy.typing import NDArray

from expert_pool.examples.truth import NO, YES, Truth
from expert_pool.experts.interface import Floats
from expert_pool.kernels.compiler import tight_kernel

OUTVOTED, UNVOTED, BACKED = -1, 0, 1  # What other teachers have said of the same sender.
SURE = 0.4  # A refined prototype scores its label's documents about 1, and the others about -1.
RELIEF = 0.25  # What a label that agrees with a sure verdict takes off the dissent.
MOST_DISSENT_NEEDED, SHARE_NEEDED = 40, 1 / 8  # The share is of the examples that a label contradicts.


@tight_kernel
def find_disputes(
    margins: Floats,
    truth: Truth,
    votes: NDArray[np.int64],
    weights: NDArray[np.float64],
    counts: Floats,
    dissent: NDArray[np.float64],
    disputed: NDArray[np.bool_],
) -> None:
    """Fill `disputed[document, column]`. A document's weight is its teacher's, or zero to pass it by.

    `counts` and `dissent` are by the side that the margin is on, no or yes, and then by column.
    """
    known = 0
    for column in range(counts.shape[1]):
        known += counts[1, column] > 0
    for document in range(len(truth)):
        for column in range(counts.shape[1] if weights[document] else 0):
            sign, margin, side = (
                truth[document, column],
                margins[document, column],
                int(margins[document, column] > 0),
            )
            # Among many labels, most are a sure no for want of examples, which contradicts nothing.
            if (margin > SURE or (known == 1 and margin < -SURE)) and sign and counts[side, column]:
                needed = min(counts[side, column] * SHARE_NEEDED, MOST_DISSENT_NEEDED)
                agrees = sign == (YES if side else NO)
                after = dissent[side, column] + (-RELIEF if agrees else weights[document])
                dissent[side, column] = min(max(after, 0), 2 * needed)
                disputed[document, column] = not agrees and votes[document] != BACKED and after < needed
