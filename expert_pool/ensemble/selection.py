"""Log-odds to the labels and scores of a prediction."""

import math

import numpy as np
from numpy.typing import NDArray

from expert_pool.ensemble.combiner import sigmoid
from expert_pool.examples.hierarchy import Hierarchy
from expert_pool.kernels.compiler import tight_kernel

TOP_SCORES = 3
UNSURE_WITHIN = math.log(2)  # A call is close if the odds are within twice, or half, the threshold's.


def select(
    log_odds: NDArray[np.float32], cuts: NDArray[np.float32], exclusive: bool, all_scores: bool
) -> tuple[NDArray[np.int64], list[float], NDArray[np.int64], list[list[int]]]:
    """The columns shown, their probabilities, and the columns given. `cuts` are thresholds as log-odds.

    Each document has a run of each, highest first. Last come the ends of its runs, and whether it is unsure.
    """
    columns, probabilities = np.empty((2, log_odds.size), np.int64), np.empty(log_odds.size)
    order = (-log_odds).argsort(kind="stable") if all_scores else columns[:0]
    ends = np.empty((len(log_odds), 3), np.int64)
    shown, given = _select(log_odds, cuts, exclusive, order, columns, probabilities, ends)
    return columns[0, :shown], probabilities[:shown].tolist(), columns[1, :given], ends.tolist()


def select_with_parents(
    log_odds: NDArray[np.float32],
    cuts: NDArray[np.float32],
    exclusive: bool,
    all_scores: bool,
    hierarchy: Hierarchy,
) -> tuple[NDArray[np.int64], list[float], NDArray[np.int64], list[list[int]]]:
    """The same, where a label that is given brings its ancestors, whatever their own thresholds."""
    best, _, passed, ends = select(log_odds, cuts, False, all_scores)
    shown, given, documents = list[int](), list[int](), list[int]()
    start = first = 0
    for document, (row, (end, last, unsure)) in enumerate(zip(log_odds, ends, strict=True)):
        top, chosen = best[start:end].tolist(), passed[first:last].tolist()
        if exclusive:
            column, margin = _one_of(row, cuts, hierarchy)
            chosen, unsure = [column], int(margin < UNSURE_WITHIN)
        labels = hierarchy.with_ancestors(chosen)
        given += hierarchy.ranked(labels, row)
        shown += hierarchy.ranked(
            {*labels, *(top[:TOP_SCORES] if exclusive and not all_scores else top)}, row
        )
        documents += [document] * (len(shown) - len(documents))
        ends[document], start, first = [len(shown), len(given), unsure], end, last
    probabilities = sigmoid(log_odds[documents, shown].astype(np.float64)).tolist()
    return np.array(shown, np.int64), probabilities, np.array(given, np.int64), ends


def _one_of(row: NDArray[np.float32], cuts: NDArray[np.float32], hierarchy: Hierarchy) -> tuple[int, float]:
    """The likeliest label, narrowed while a child passes its threshold, and the closest call's margin."""
    rivals, column, margin = np.delete(np.arange(len(row)), list(hierarchy.ancestors)), -1, math.inf
    while len(rivals):
        scores = row[rivals]
        best = int(rivals[scores.argmax()])
        over = float(row[best] - cuts[best])
        margin = min(margin, over if column < 0 else abs(over))
        if column >= 0 and over <= 0:
            break
        if len(scores) > 1:
            margin = min(margin, float(row[best] - np.partition(scores, -2)[-2]))
        column, rivals = best, np.array(hierarchy.children.get(best, ()), np.int64)
    return column, margin


@tight_kernel
def _select(
    log_odds: NDArray[np.float32],
    cuts: NDArray[np.float32],
    exclusive: bool,
    order: NDArray[np.int64],
    columns: NDArray[np.int64],
    probabilities: NDArray[np.float64],
    ends: NDArray[np.int64],
) -> tuple[int, int]:
    shown, given, end, given_end = columns[0], columns[1], 0, 0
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
            probabilities[place] = 1 / (1 + math.exp(-np.float64(row[column])))
            if place == start if exclusive else row[column] > cuts[column]:
                given[given_end] = column
                given_end += 1
        if exclusive and end > start:
            runner_up = row[shown[start + 1]] if end > start + 1 else -np.inf
            nearest = min(row[shown[start]] - runner_up, row[shown[start]] - cuts[shown[start]])
        ends[document, 0], ends[document, 1], ends[document, 2] = end, given_end, nearest < UNSURE_WITHIN
    return end, given_end
