"""`classify`: files through the stored model."""

import sys
from collections.abc import Iterator, Sequence

import click

from expert_pool.predictions import Evidence, Explanation, Prediction
from expert_pool.records import Document
from expert_pool.settings import LearnerName
from worker.cli.batching import batches, reads_pipe
from worker.cli.inputs import Inputs, input_options
from worker.cli.options import DECISION, DETAIL, json_option, learner_option, with_settings
from worker.cli.output import note, print_json, print_table
from worker.settings import Settings

_OPENING_CHARACTERS = 60


@click.command()
@click.argument("paths", nargs=-1)
@click.option("--user", metavar="NAME", help="Give the verdicts that this teacher's own labels call for.")
@learner_option
@json_option
@input_options
@with_settings(DETAIL, DECISION)
def classify(
    paths: tuple[str, ...],
    user: str | None,
    learner: LearnerName,
    as_json: bool,
    inputs: Inputs,
    settings: Settings,
) -> None:
    """Label documents with the stored model.

    Prints a table on a terminal, and JSON Lines in input order when piped.
    """
    from expert_pool.model import Model
    from expert_pool.storage.follower import Follower
    from worker.connections import Connections

    as_table = sys.stdout.isatty() and not as_json
    documents = inputs.documents(paths, progress=not sys.stdout.isatty())
    with Connections(settings) as connections:
        is_stored = connections.has_store
        model = Follower(connections.store, settings.decision).model if is_stored else Model()
    if model.warming_up:
        note(f"Note: {settings.location} is warming up: {model.warming_up}")
    if model.unmet_target:
        note(f"Note: {model.unmet_target}")
    named = settings.decision.label_loss_ratios | settings.decision.label_target_precisions
    for label in named.keys() - set(model.labels):
        note(f"Note: the model has no label {label!r}, so its threshold has no effect")
    for batch in batches(documents, reads_pipe(paths)):
        predictions = model.classify(
            batch, learner=learner, all_scores=settings.all_scores, explain=settings.explain, user=user
        )
        if as_table:
            print_table(("document", "labels", "scores"), prediction_rows(batch, predictions))
        else:
            print_json(*predictions)
    inputs.finish()


def prediction_rows(documents: Sequence[Document], predictions: Sequence[Prediction]) -> Iterator[list[str]]:
    for document, prediction in zip(documents, predictions, strict=True):
        labels = ", ".join(prediction.labels) or "(none)"
        scores = ", ".join(f"{label} {score:.2f}" for label, score in prediction.scores.items())
        yield [opening(document), labels + " (unsure)" * prediction.unsure, scores]
        for label, explanation in (prediction.explanation or {}).items():
            for kind, text in reasons(explanation):
                yield ["", f"  {label}: {kind}", text]


def opening(document: Document) -> str:
    words = (document.title or document.text or document.id or "")[: 4 * _OPENING_CHARACTERS].split()
    text = " ".join(words)
    return text if len(text) <= _OPENING_CHARACTERS else f"{text[: _OPENING_CHARACTERS - 1]}…"


def reasons(explanation: Explanation) -> Iterator[tuple[str, str]]:
    parts: dict[str, list[Evidence]] = {
        "for": explanation.phrases_for,
        "against": explanation.phrases_against,
        "rules": explanation.rules,
        "prototype": explanation.prototype_terms,
        "meaning": explanation.related_words,
    }
    if explanation.implied_by:
        yield "implied by", explanation.implied_by
        return
    for kind, evidence in parts.items():
        if evidence:
            yield kind, "; ".join(item.text for item in evidence)
