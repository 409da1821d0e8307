"""Log-odds to the labels and scores of a prediction."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.compiled import tight_kernel

TOP_SCORES = 3
UNSURE_WITHIN = math.log(2)  # A call is close if the odds are within twice, or half, the threshold's.


class Selection(NamedTuple):
    """Runs of columns, highest first. `ends[document]` is where its run ends in `shown` and in `given`."""

    shown: NDArray[np.int64]
    probabilities: NDArray[np.float64]
    given: NDArray[np.int64]
    ends: NDArray[np.int64]
    unsure: NDArray[np.bool_]


def select(
    log_odds: NDArray[np.float32], cuts: NDArray[np.float32], exclusive: bool, all_scores: bool
) -> Selection:
    """`cuts` holds each label's threshold as log-odds."""
    documents, labels = log_odds.shape
    shown, given = np.empty((2, log_odds.size), np.int64)
    room = Selection(
        shown,
        np.empty(log_odds.size),
        given,
        np.empty((2, documents), np.int64),
        np.empty(documents, np.bool_),
    )
    order = (-log_odds).argsort(kind="stable") if all_scores else np.empty((0, labels), np.int64)
    shown_count, given_count = _select(log_odds, cuts, exclusive, order, room)
    return Selection(
        shown[:shown_count], room.probabilities[:shown_count], given[:given_count], room.ends, room.unsure
    )


@tight_kernel
def _select(
    log_odds: NDArray[np.float32],
    cuts: NDArray[np.float32],
    exclusive: bool,
    order: NDArray[np.int64],
    out: Selection,
) -> tuple[int, int]:
    shown, given, end, given_end = out.shown, out.given, 0, 0
    for document in range(len(log_odds)):
        row, start = log_odds[document], end
        to_beat, nearest = -np.inf, np.inf
        for column in range(len(row)):
            nearest = min(nearest, abs(row[column] - cuts[column]))
            if len(order):
                shown[end] = order[document, column]
                end += 1
            elif (
                row[column] > to_beat
                or end - start < TOP_SCORES
                or (row[column] > cuts[column] and not exclusive)
            ):
                place = end
                while place > start and row[shown[place - 1]] < row[column]:
                    shown[place] = shown[place - 1]
                    place -= 1
                shown[place] = column
                end += 1
                if end - start > TOP_SCORES:  # One has left the top, and stays only if it is given.
                    left = start + TOP_SCORES
                    if exclusive or row[shown[left]] <= cuts[shown[left]]:
                        end -= 1
                        for place in range(left, end):
                            shown[place] = shown[place + 1]
                to_beat = row[shown[min(end, start + TOP_SCORES) - 1]]

        for place in range(start, end):
            column = shown[place]
            out.probabilities[place] = 1 / (1 + math.exp(-np.float64(row[column])))
            if place == start if exclusive else row[column] > cuts[column]:
                given[given_end] = column
                given_end += 1
        if exclusive and end > start:
            runner_up = row[shown[start + 1]] if end > start + 1 else -np.inf
            nearest = min(row[shown[start]] - runner_up, row[shown[start]] - cuts[shown[start]])
        out.ends[0, document], out.ends[1, document], out.unsure[document] = (
            end,
            given_end,
            nearest < UNSURE_WITHIN,
        )
    return end, given_end
