"""`evaluate`: the quality of each learner, on a scratch model."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from expert_pool.errors import ExpertPoolError
from worker.cli.background import background_option, read_background
from worker.cli.inputs import Inputs, input_options
from worker.cli.options import DECISION, LEARNING, json_option, learner_option, with_settings
from worker.cli.output import note, print_json, print_table
from worker.settings import Settings

if TYPE_CHECKING:
    from expert_pool.evaluation.results import Evaluation

Paths = Sequence[str]


@click.command()
@click.option("--train", multiple=True, metavar="PATH", help="What to learn. May be repeated.")
@click.option("--test", multiple=True, metavar="PATH", help="What to test on. May be repeated.")
@click.option("--online", multiple=True, metavar="PATH", help="Score each document, then learn it, in order.")
@click.option("--keep-order", is_flag=True, help="Learn --train in the order given, not as `learn` would.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE.html",
    help="Also write a page with curves and every table.",
)
@background_option
@learner_option
@json_option
@input_options
@with_settings(DECISION, LEARNING)
def evaluate(
    train: Paths,
    test: Paths,
    online: Paths,
    keep_order: bool,
    report: Path | None,
    background: Paths,
    learner: str,
    as_json: bool,
    inputs: Inputs,
    settings: Settings,
) -> None:
    """Measure each learner on labelled documents. The stored model is neither read nor changed.

    Give --train and --test, or --online. --learner chooses whose table of labels is printed.
    """
    if not bool(train) == bool(test) != bool(online):
        raise click.UsageError("give --train and --test, or else --online")
    if report:
        _check_report(report, [*train, *test, *online, *background])

    from expert_pool.classifier import Classifier
    from expert_pool.evaluation.experiment import evaluate_online, evaluate_split
    from worker.cli.ordering import Ordered

    model = Classifier(settings.model_settings(None), settings.decision)
    model.observe(read_background(background, inputs, model.settings))
    read = inputs.records if online or keep_order else inputs.dated_records
    records = read(online or train, progress=False)
    with _spinner():
        if online:
            evaluation = evaluate_online(model, records)
        else:
            ordered = records if keep_order else Ordered(records, model.settings.seed)
            evaluation = evaluate_split(model, ordered, inputs.records(test, progress=False))
    if as_json:
        print_json(evaluation)
    else:
        _print_tables(evaluation, learner)
    for remark in evaluation.notes:
        note(f"Note: {remark}")
    if report:
        _write_report(evaluation, report)
    inputs.finish()


def _check_report(report: Path, paths: Paths) -> None:
    if not report.parent.is_dir():
        raise click.BadParameter(f"there is no folder {str(report.parent)!r}", param_hint="--report")
    if report.exists() and any(Path(path).exists() and report.samefile(path) for path in paths):
        raise click.BadParameter("it would overwrite one of the inputs", param_hint="--report")


def _spinner() -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status("Evaluating")


def _print_tables(evaluation: "Evaluation", learner: str) -> None:
    """The long table goes first, so that the summary is what stays on the screen."""
    from expert_pool.evaluation import tables

    click.echo(f"Each label, for {learner}:")
    print_table(*tables.by_label(evaluation, learner))
    click.echo("\nPaired t-tests of errors by label:")
    print_table(*tables.comparisons(evaluation))
    if len(evaluation.learning_curve) > 1:
        click.echo("\nLearning curve:")
        print_table(*tables.learning_curve(evaluation))
    click.echo(f"\n{evaluation.description}")
    print_table(*tables.by_learner(evaluation))


def _write_report(evaluation: "Evaluation", report: Path) -> None:
    from expert_pool.evaluation.report import as_html

    try:
        report.write_text(as_html(evaluation), encoding="utf-8")
    except OSError as error:
        raise ExpertPoolError(f"cannot write the report to {report}: {error.strerror}") from error
    note(f"Wrote {report}")
