"""`demo`: a sample through the real worker, on a scratch model."""

import random
import tempfile
import threading
from collections.abc import Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec
from msgspec.structs import replace

from expert_pool.errors import ExpertPoolError
from expert_pool.predictions import Prediction
from expert_pool.records import Document, Record
from worker.cli.batching import batches
from worker.cli.classify import opening
from worker.cli.inputs import Inputs, input_options
from worker.cli.output import counted, print_table
from worker.cli.run import ROLES
from worker.settings import Settings

if TYPE_CHECKING:
    from expert_pool.model import Model
    from worker.connections import Connections

_MOST_DOCUMENTS = 20_000
_HELD_OUT_ONE_IN = 5
_PREDICTIONS_SHOWN = 8
_LABELS_SHOWN = 6
_PHRASES_SHOWN = 5


@click.command()
@click.argument("paths", nargs=-1)
@input_options
def demo(paths: tuple[str, ...], inputs: Inputs) -> None:
    """Stream a sample through the worker, and show what it learned.

    Name labelled files to use those instead. The model is a scratch one, and is gone afterwards.
    """
    documents = _own_documents(paths, inputs) if paths else _sample()
    random.Random(0).shuffle(documents)
    cut = len(documents) // _HELD_OUT_ONE_IN
    held_out, training = documents[:cut], documents[cut:]
    click.echo("(The first run compiles the kernels, which takes a minute.)\n")

    from producers.sample import demo_taxonomy
    from worker.connections import Connections

    with tempfile.TemporaryDirectory() as folder, Connections(Settings(state=Path(folder))) as connections:
        if not paths:
            topics = demo_taxonomy()
            click.echo(f"It begins with a taxonomy of {len(topics)} topics, described in a few words each.")
            click.echo(f"With no examples, {_tally(held_out, _stream(connections, topics, held_out))}.\n")
        click.echo(
            f"Streaming {len(training):,} with their labels and {len(held_out):,} without"
            " through the worker.\n"
        )
        predictions = _stream(connections, training, held_out)
        _show_learned(_whole_model(connections))
    _show_predictions(held_out, predictions)
    click.echo("\nNext: expert-pool learn YOUR_FILES, then expert-pool classify NEW_FILES")
    if paths:
        inputs.finish()


def _sample() -> list[Document]:
    from producers.sample import demo_documents

    documents = list(demo_documents())
    click.echo(f"The sample is {len(documents)} invented news items, model-written and model-labelled.")
    return documents


def _own_documents(paths: tuple[str, ...], inputs: Inputs) -> list[Document]:
    usable = (
        record
        for record in inputs.records(paths)
        if isinstance(record, Document) and record.has_text and record.labels is not None
    )
    documents = list(islice(usable, _MOST_DOCUMENTS))
    if len(documents) < _HELD_OUT_ONE_IN:
        inputs.finish()
        raise ExpertPoolError(
            f"the demo needs {_HELD_OUT_ONE_IN} or more labelled documents, and found {len(documents)}"
        )
    click.echo(
        f"Read {'the first ' * (len(documents) == _MOST_DOCUMENTS)}{len(documents):,} labelled documents."
    )
    return documents


def _stream(
    connections: "Connections", training: Sequence[Record], held_out: list[Document]
) -> list[Prediction]:
    from worker.feedback.sending import Sender
    from worker.worker import Worker

    unlabeled = [replace(document, labels=None, add_labels=None, remove_labels=None) for document in held_out]
    for batch in batches([*training, *unlabeled]):
        Sender(connections).send(batch)
    Worker(connections, ROLES, threading.Event()).run_until_idle()
    predictions: list[Prediction] = []
    with closing(connections.topics.read(connections.names.predictions, {})) as reader:
        while messages := reader.poll(len(held_out), 0):
            predictions += (
                msgspec.json.decode(message.value or b"", type=Prediction) for message in messages
            )
    return predictions[-len(held_out) :]


def _whole_model(connections: "Connections") -> "Model":
    from expert_pool.storage.follower import Follower

    return Follower(connections.store, connections.settings.decision, tables=["window", "concepts"]).model


def _show_learned(model: "Model") -> None:
    from expert_pool.experts.ripper.rules import describe_tests

    counts, rules = model.label_counts, model.rules()
    rows = [
        (
            label,
            ", ".join(phrase.text for phrase in model.top_phrases(label, _PHRASES_SHOWN)),
            describe_tests(rules[label][0].tests) if rules.get(label) else "",
        )
        for label in sorted(counts, key=counts.__getitem__, reverse=True)[:_LABELS_SHOWN]
    ]
    print_table(("label", "strongest phrases", "first rule"), rows)


def _show_predictions(documents: list[Document], predictions: list[Prediction]) -> None:
    pairs = list(zip(documents, predictions, strict=True))
    rows = [
        (
            opening(document),
            ", ".join(f"{label} {prediction.scores[label]:.2f}" for label in prediction.labels) or "(none)",
            ", ".join(document.labels or []) or "(none)",
        )
        for document, prediction in pairs[:_PREDICTIONS_SHOWN]
    ]
    click.echo()
    print_table(("unseen document", "predicted", "true labels"), rows)
    click.echo(f"\nOn {len(pairs):,} unseen documents {_tally(documents, predictions)}.")


def _tally(documents: list[Document], predictions: list[Prediction]) -> str:
    pairs = zip(documents, predictions, strict=True)
    right = sum(len(set(document.labels or []) & set(prediction.labels)) for document, prediction in pairs)
    given = sum(len(prediction.labels) for prediction in predictions)
    true = sum(len(set(document.labels or [])) for document in documents)
    return f"it found {right:,} of {true:,} labels, and gave {counted(given - right, 'wrong label')}"
