"""An evaluation as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files
from string import Template

from expert_pool.evaluation import tables
from expert_pool.evaluation.charts import Axis, count_axis, line_chart, log_axis
from expert_pool.evaluation.results import Evaluation, LabelResult, LearnerResult, cumulative_edge

_BASELINE = "rocchio"  # As in the paper's Figures 5 and 6.
_SHARES = (0, 0.2, 0.4, 0.6, 0.8, 1)
_LARGE, _SMALL = (520, 400), (340, 270)


def as_html(evaluation: Evaluation) -> str:
    learners = evaluation.learners
    label_tables = (
        f"<details{' open' * (place == 0)}><summary>{escape(name)}</summary>"
        f"{_table(*tables.by_label(evaluation, name))}</details>"
        for place, name in enumerate(learners)
    )
    return Template(files(__package__).joinpath("report.html").read_text("utf-8")).substitute(
        description=escape(evaluation.description),
        notes="".join(f"<li>Note: {escape(note)}</li>" for note in evaluation.notes),
        learners=_table(*tables.by_learner(evaluation)),
        curves=_curves("all labels", learners, _LARGE) + _legend(learners),
        edges=_edges(evaluation),
        learning_curve=_learning_curve(evaluation),
        comparisons=_table(*tables.comparisons(evaluation)),
        label_curves="".join(_label_curves(evaluation, label) for label in evaluation.labels),
        legend=_legend(learners),
        labels="".join(label_tables),
    )


def _curves(subject: str, results: Mapping[str, LearnerResult | LabelResult], size: tuple[int, int]) -> str:
    lines = {name: [(0, r.curve[0][1]), *r.curve] for name, r in results.items() if r.curve}
    dots = {name: (result.recall, result.precision) for name, result in results.items() if result.recall}
    axes, diagonal = (Axis("Recall", _SHARES), Axis("Precision", _SHARES)), {"guide": [(0, 0), (1, 1)]}
    return line_chart(f"Precision against recall for {subject}", size, axes, {**lines, **diagonal}, dots)


def _label_curves(evaluation: Evaluation, label: str) -> str:
    results = {name: learner.labels[label] for name, learner in evaluation.learners.items()}
    if not results[_BASELINE].curve:
        return ""
    return f"<figure><h3><bdi>{escape(label)}</bdi></h3>{_curves(label, results, _SMALL)}</figure>"


def _edges(evaluation: Evaluation) -> str:
    others = (name for name in evaluation.learners if name != _BASELINE)
    lines = {name: cumulative_edge(evaluation, name, _BASELINE) for name in others}
    points = [point for line in lines.values() for point in line]
    across = log_axis("Training documents with the label", max((count for count, _ in points), default=1))
    up = count_axis("Errors avoided", (edge for _, edge in points))
    ends = {name: line[-1] for name, line in lines.items() if line}
    level = {"guide": [(across.ticks[0], 0), (across.ticks[-1], 0)]}
    chart = line_chart("Errors avoided by label frequency", _LARGE, (across, up), {**lines, **level}, ends)
    return chart + _legend(lines)


def _learning_curve(evaluation: Evaluation) -> str:
    """No examples at all are drawn as one, where the axis begins."""
    points = [(max(point.train_documents, 1), point.micro_f1) for point in evaluation.learning_curve]
    if len(points) < 2:
        return ""
    axes = log_axis("Documents learned", points[-1][0]), Axis("Micro-F1", _SHARES)
    chart = line_chart(
        "Micro-F1 by documents learned", _LARGE, axes, {"combined": points}, {"combined": points[-1]}
    )
    return (
        "<h2>What more labels would buy</h2><p>Models that learned a random part of the training documents."
        " If the line still rises at its end, more labels will help.</p>"
        f'<div class="large"><figure>{chart}</figure>{_table(*tables.learning_curve(evaluation))}</div>'
    )


def _legend(names: Iterable[str]) -> str:
    keys = (f'<span><i class="{escape(name)}"></i>{escape(name)}</span>' for name in names)
    return f'<p class="legend">{" ".join(keys)}</p>'


def _table(headings: list[str], rows: list[list[tables.Cell]]) -> str:
    kinds = [' class="name"' * isinstance(cell, str) for cell in next(iter(rows), headings)]

    def row(tag: str, cells: Iterable[tables.Cell]) -> str:
        written = (f"<{tag}{kind}>{_text(cell)}</{tag}>" for kind, cell in zip(kinds, cells, strict=True))
        return f"<tr>{''.join(written)}</tr>"

    body = "\n".join(row("td", cells) for cells in rows)
    head = f"<thead>{row('th', headings)}</thead>"
    return f'<div class="table"><table>{head}<tbody>{body}</tbody></table></div>'


def _text(cell: tables.Cell) -> str:
    if isinstance(cell, str):
        return escape(cell)
    return "" if cell is None else format(cell, ".3f" if isinstance(cell, float) else ",")
