"""`status`: whether the stream is keeping up, and whether the model is still any good."""

import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import click

from worker.cli.findings import findings
from worker.cli.options import json_option, with_settings
from worker.cli.output import counted, describe_outcomes, print_json, print_table
from worker.settings import Settings

if TYPE_CHECKING:
    from worker.monitoring.status import Status

_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60))


@click.command()
@json_option
@with_settings()
def status(as_json: bool, settings: Settings) -> None:
    """Show whether the stream is keeping up, and whether the model is still any good."""
    from expert_pool.storage.layout import Head
    from expert_pool.storage.snapshot import Snapshot, read_whole
    from worker.connections import Connections
    from worker.monitoring.status import read_status

    with Connections(settings) as connections:
        if not as_json:
            return _show(read_status(connections))
        stored = read_whole(connections.store, ()) if connections.has_store else Snapshot(Head())
        found = read_status(connections, stored.head)
    found.pool_digest = stored.to_model(settings.decision).pool.digest()
    return print_json(found)


def _show(found: "Status") -> None:
    rows = [*_about_model(found), *_about_stream(found), *(("Attention", text) for text in _concerns(found))]
    print_table(("", ""), rows, show_headings=False)
    if quality := found.quality:
        click.echo(
            f"\nOn recent documents, before learning them (last measured {_ago(quality.measured_at)}):"
        )
        _show_measures("learner", quality.learners)
        _show_measures("commonest labels", quality.labels)


def _about_model(found: "Status") -> Iterator[tuple[str, str]]:
    yield "Model", found.location.removeprefix("model ")
    if not (found.checkpoint_at and found.outcomes):
        return
    learned = f"{counted(found.documents_learned, 'document')} with {counted(found.labels, 'label')}"
    yield "Learned", f"{learned}, last stored {_ago(found.checkpoint_at)}"
    yield "Outcomes", describe_outcomes(found.outcomes)
    bound = found.settings and found.settings.pool_megabytes
    size = f"{found.pool_bytes / 2**20:,.1f} " + (f"of {bound:,} MB" if bound else "MB, with no bound")
    yield "Pool", f"{counted(found.phrases, 'phrase')} in {size}"
    if live := found.version:
        heldout = "" if live.heldout_f1 is None else f", held-out F1 {live.heldout_f1:.2f}"
        since = f"; {counted(found.untrained_changes, 'change')} since" if found.untrained_changes else ""
        yield "Version", f"{live.number}, trained {_ago(live.trained_at)}{heldout}{since}"
        yield from (("", finding) for finding in findings(live))
    if (quality := found.quality) and (f1 := quality.learners["combined"]["f1"]) is not None:
        usual = "" if quality.usual_f1 is None else f", and usually {quality.usual_f1:.2f}"
        yield "Quality", f"F1 {f1:.2f} lately{usual}"
    if tagging := found.tagging:
        yield (
            "Tagged",
            f"{tagging.recent_share:.0%} of documents lately, and usually {tagging.usual_share:.0%}",
        )


def _about_stream(found: "Status") -> Iterator[tuple[str, str]]:
    for role, holder in (("Learner", found.learner), ("Trainer", found.trainer)):
        yield role, "running on {}, process {}".format(*holder.rsplit(":", 2)) if holder else "not running"
    if found.labeled_lag is not None:
        yield "Waiting", f"{found.labeled_lag:,} to be learned, {found.unlabeled_lag:,} to be classified"


def _concerns(found: "Status") -> Iterator[str]:
    from worker.monitoring.quality import DRIFT_LIMIT
    from worker.monitoring.tagging import MOVE_LIMIT

    if found.vanished:
        yield "The model is not in this store. Check --redis; `expert-pool run` rebuilds it or says why not."
    elif found.rebuilding:
        yield "The stored model was lost, and is being rebuilt from the labelled topic."
    elif found.warming_up:
        yield f"Warming up: {found.warming_up}."
    if found.labeled_lag is None and found.checkpoint_at:
        yield "The lag is unknown: the topics are down, or are not this model's. Check --kafka."
    if found.labeled_lag and not found.learner:
        yield "Labels are waiting, and no learner is running: start `expert-pool run`."
    if found.untrained_changes and not found.trainer:
        yield "The rules are out of date, and no trainer is running: use `expert-pool retrain`."
    if found.held_back:
        yield f"Version {found.held_back} was too poor to go live: see `expert-pool versions`."
    if found.pinned:
        yield f"A rollback holds version {found.model_version}, until `expert-pool rollback --release`."
    if found.quality and found.quality.drift > DRIFT_LIMIT:
        yield f"Quality has fallen by {found.quality.drift:.0%}: check the latest labels."
    for teacher, disputed in found.dissenters.items():
        yield (
            f"Teacher {teacher!r} disagrees with the rest, with {counted(disputed, 'disputed label')} lately:"
            " see `expert-pool teachers`, and `undo` them if they are wrong."
        )
    if (tagging := found.tagging) and tagging.move > MOVE_LIMIT:
        way = "risen" if tagging.recent_share > tagging.usual_share else "fallen"
        yield f"The share of documents tagged has {way} sharply: check the latest labels and documents."


def _show_measures(heading: str, rows: Mapping[str, Mapping[str, float | None]]) -> None:
    table = [(name, row["precision"], row["recall"], row["f1"]) for name, row in rows.items()]
    if table := [row for row in table if row[-1] is not None]:
        click.echo()
        print_table((heading, "precision", "recall", "F1"), table)


def _ago(moment: float) -> str:
    seconds = max(time.time() - moment, 0)
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("second", 1))
    return f"{counted(int(seconds / size), unit)} ago"
