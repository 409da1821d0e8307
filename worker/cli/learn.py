"""`learn`: from files to a stored model that is ready to use."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext

import click

from expert_pool.errors import ExpertPoolError
from expert_pool.records import Document, Outcome, Record
from worker.cli.background import background_option, read_background
from worker.cli.batching import batches
from worker.cli.inputs import Inputs, input_options
from worker.cli.options import LEARNING, with_settings
from worker.cli.output import counted, describe_outcomes, note
from worker.cli.stored import retrain_after
from worker.settings import Settings


@click.command()
@click.argument("paths", nargs=-1)
@click.option("--keep-order", is_flag=True, help="Learn every record in the order given, as `send` would.")
@background_option
@input_options
@with_settings(LEARNING)
def learn(
    paths: tuple[str, ...], keep_order: bool, background: tuple[str, ...], inputs: Inputs, settings: Settings
) -> None:
    """Learn labelled documents, retrain, and store the model.

    Only the newest revision of each document is learned. Recent documents count more: by their dates,
    or else by their order. Input that is grouped by label is shuffled, as --seed decides.
    Options for learning are stored with the model.
    """
    from expert_pool.storage.layout import read_root
    from worker.cli.delivery import Delivery
    from worker.cli.ordering import Ordered
    from worker.connections import Connections

    read = inputs.records if keep_order else inputs.dated_records
    labeled = _Labeled(read(paths) if paths or not background else ())
    with Connections(settings) as connections:
        learning = settings.model_settings(read_root(connections.store)[0].settings)
        unlabeled = read_background(background, inputs, learning)
        ordered = None if keep_order else Ordered(labeled, learning.seed)
        for what in ordered.notes if ordered else ():
            inputs.report.note(what, 0)
        with Delivery(connections) as delivery:
            for batch in batches(_with_bar(ordered, ordered.count) if ordered else labeled):
                delivery.send(batch)
            if unlabeled:  # Makes the model if it is new, and stores the options.
                delivery.send([])
        if delivery.outcomes:
            counts = delivery.outcomes | {"superseded": ordered.superseded if ordered else 0}
            note(f"{describe_outcomes(counts)}: {settings.location}")
        with _while_retraining():
            retrain_after(delivery, unlabeled)
    inputs.finish()
    if labeled.skipped:
        advice = "name their column with --labels-field, or give --label or --negative"
        if not delivery.outcomes:
            raise ExpertPoolError(f"no document has labels, so nothing was learned: {advice}")
        note(f"Note: {counted(labeled.skipped, 'document')} without labels, skipped")
    if refused := delivery.outcomes[Outcome.TOO_MANY_LABELS]:
        raise ExpertPoolError(
            f"{counted(refused, 'document')} had labels past the limit, and only the rest were learned."
            " Retire some labels, or raise --max-labels, and learn again"
        )


class _Labeled:
    def __init__(self, records: Iterable[Record]) -> None:
        self.skipped = 0
        self._records = records

    def __iter__(self) -> Iterator[Record]:
        for record in self._records:
            if isinstance(record, Document) and not record.is_labeled:
                self.skipped += 1
            else:
                yield record


def _with_bar(records: Iterable[Record], total: int) -> Iterable[Record]:
    if not sys.stderr.isatty():
        return records
    from rich.console import Console
    from rich.progress import track

    return track(records, "Learning", total, console=Console(stderr=True), transient=True)


def _while_retraining() -> AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console

    return Console(stderr=True).status("Retraining")
