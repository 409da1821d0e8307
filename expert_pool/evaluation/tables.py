"""An evaluation as tables, for the terminal and the report alike."""

from operator import attrgetter

from msgspec.structs import astuple

from expert_pool.evaluation.results import Evaluation

Cell = str | int | float | None
Table = tuple[list[str], list[list[Cell]]]  # Its headings and its rows.


def by_learner(evaluation: Evaluation) -> Table:
    measures = attrgetter("errors", "precision", "recall", "micro_f1", "macro_f1", "break_even")
    rows = [[name, *measures(result)] for name, result in evaluation.learners.items()]
    return ["Learner", "Errors", "Precision", "Recall", "Micro-F1", "Macro-F1", "Break-even"], rows


def by_label(evaluation: Evaluation, learner: str) -> Table:
    """A measure is left blank where it has nothing to measure."""
    rows: list[list[Cell]] = []
    for label, result in evaluation.learners[learner].labels.items():
        frequency = evaluation.labels[label]
        precision = result.precision if result.true_positives + result.false_positives else None
        others = (result.recall, result.f1, result.break_even) if frequency.test else (None, None, None)
        rows.append([label, frequency.train, frequency.test, result.errors, precision, *others])
    return ["Label", "Train", "Test", "Errors", "Precision", "Recall", "F1", "Break-even"], rows


def learning_curve(evaluation: Evaluation) -> Table:
    return ["Documents learned", "Micro-F1", "Break-even"], [
        list(astuple(p)) for p in evaluation.learning_curve
    ]


def comparisons(evaluation: Evaluation) -> Table:
    rows = [list(astuple(comparison)) for comparison in evaluation.comparisons]
    return ["Learner", "Against", "Errors avoided", "t", "p"], rows
