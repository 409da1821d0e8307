"""An evaluation as tables, for the terminal and the report alike."""

from typing import NamedTuple

from expert_pool.evaluation.results import Evaluation

Cell = str | int | float | None


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[Cell]]


def by_learner(evaluation: Evaluation) -> Table:
    return Table(
        ["Learner", "Errors", "Precision", "Recall", "Micro-F1", "Macro-F1", "Break-even"],
        [
            [
                name,
                result.errors,
                result.precision,
                result.recall,
                result.micro_f1,
                result.macro_f1,
                result.break_even,
            ]
            for name, result in evaluation.learners.items()
        ],
    )


def by_label(evaluation: Evaluation, learner: str) -> Table:
    """A measure is left blank where it has nothing to measure."""
    rows: list[list[Cell]] = []
    for label, result in evaluation.learners[learner].labels.items():
        frequency = evaluation.labels[label]
        precision = result.precision if result.true_positives + result.false_positives else None
        others = (result.recall, result.f1, result.break_even) if frequency.test else (None, None, None)
        rows.append([label, frequency.train, frequency.test, result.errors, precision, *others])
    return Table(["Label", "Train", "Test", "Errors", "Precision", "Recall", "F1", "Break-even"], rows)


def comparisons(evaluation: Evaluation) -> Table:
    return Table(
        ["Learner", "Against", "Errors avoided", "t", "p"],
        [[pair.better, pair.worse, pair.errors_avoided, pair.t, pair.p] for pair in evaluation.comparisons],
    )
