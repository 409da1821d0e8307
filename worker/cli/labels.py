"""`labels`: the taxonomy, and changes to it."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from expert_pool.errors import ExpertPoolError
from expert_pool.records import DeclareLabel, MergeLabel, Outcome, RenameLabel, RetireLabel
from producers.inputs import Report
from worker.cli.inputs import print_notes
from worker.cli.options import json_option, with_settings
from worker.cli.output import counted, note, print_json, print_table
from worker.cli.stored import change_model, existing
from worker.settings import Settings

if TYPE_CHECKING:
    from expert_pool.model import Model

_CHANGES = {"rename": RenameLabel, "merge": MergeLabel, "declare": DeclareLabel}
_LIMIT_ADVICE = "the model is at its limit on labels: retire some, or raise --max-labels"


@click.command()
@click.argument("action", type=click.Choice(["list", "import", "retire", *_CHANGES]), default="list")
@click.argument("names", nargs=-1)
@click.option(
    "--rarer-than", type=click.IntRange(1), metavar="N", help="Retire all with fewer than N documents."
)
@click.option("--language", metavar="TAG", help="Of the names to import.  [default: en, if the file has it]")
@click.option("--encoding", metavar="NAME", help="Of the file to import.  [default: utf-8]")
@json_option
@with_settings()
def labels(
    action: str,
    names: tuple[str, ...],
    rarer_than: int | None,
    language: str | None,
    encoding: str | None,
    as_json: bool,
    settings: Settings,
) -> None:
    """List, import, rename, merge, retire or declare labels.

    \b
    labels                  each label, and how many documents have had it
    labels import FILE      a taxonomy: IPTC's JSON, SKOS, a table or JSON Lines
    labels rename OLD NEW   keep what was learned, under another name
    labels merge OLD KEPT   make one label of two, with what both have learned
    labels retire LABEL...  stop predicting them, and free their places
    labels declare LABEL    a new topic, which earlier documents do not count against
    """
    if action != "import" and (language or encoding):
        raise click.UsageError("--language and --encoding go with `labels import`")
    if action == "retire":
        return _retire(settings, names, rarer_than)
    if action == "import":
        if len(names) != 1 or rarer_than:
            raise click.UsageError("`labels import` takes one file, and no --rarer-than")
        return _import(settings, names[0], language, encoding)
    change = _CHANGES.get(action)
    wanted = len(change.__struct_fields__) if change else 0
    if len(names) != wanted or rarer_than:
        raise click.UsageError(
            f"`labels {action}` takes {('no label', 'one label', 'two labels')[wanted]}, and no --rarer-than"
        )
    if change is None:
        return _list(_stored(settings), as_json)
    outcomes = change_model(settings, [change(*names)]).outcomes
    if outcomes[Outcome.UNKNOWN_LABEL]:
        unknown = " or no label ".join(map(repr, names if action == "merge" else names[:1]))
        raise ExpertPoolError(f"there is no label {unknown}; `labels` lists them")
    if outcomes[Outcome.LABEL_EXISTS]:
        advice = "; `labels merge` makes one of two" if action == "rename" else ""
        raise ExpertPoolError(f"there is a label {names[-1]!r} already{advice}")
    if outcomes[Outcome.TOO_MANY_LABELS]:
        raise ExpertPoolError(_LIMIT_ADVICE)
    return note(f"{action}d {(' into ' if action == 'merge' else ' to ').join(names)}")


def _import(settings: Settings, path: str, language: str | None, encoding: str | None) -> None:
    from producers.inputs.taxonomies import read_taxonomy

    concepts = read_taxonomy(path, language, encoding, report := Report())
    outcomes = change_model(settings, concepts).outcomes
    retired = sum(concept.retired for concept in concepts)
    of_them = f", {retired:,} of them retired" if retired else ""
    note(f"imported {counted(outcomes[Outcome.APPLIED], 'concept')}{of_them}: {settings.location}")
    if left_out := outcomes[Outcome.UNKNOWN_LABEL]:
        report.note("concepts that you had renamed, merged or retired, left as they are", left_out)
    print_notes(report)
    if refused := outcomes[Outcome.TOO_MANY_LABELS]:
        raise ExpertPoolError(f"{counted(refused, 'concept')} did not fit, as {_LIMIT_ADVICE}")
    if refused := outcomes[Outcome.CIRCULAR]:
        raise ExpertPoolError(
            f"left out {counted(refused, 'concept')} whose parent is below it in the model:"
            " define that parent in the file too"
        )


def _retire(settings: Settings, names: tuple[str, ...], rarer_than: int | None) -> None:
    if bool(names) == bool(rarer_than):
        raise click.UsageError("`labels retire` takes one or more labels, or else --rarer-than")
    if rarer_than:
        model = _stored(settings)
        counts, in_use = list(model.label_counts.values()), model.examples.labels()
        totals = counts.copy()  # With the documents of the labels below.
        for column, ancestors in in_use.hierarchy.ancestors.items():
            for ancestor in ancestors:
                totals[ancestor] += counts[column]
        names = tuple(name for name, total in zip(in_use.names, totals, strict=True) if total < rarer_than)
    names = tuple(dict.fromkeys(names))
    outcomes = change_model(settings, [RetireLabel(name) for name in names]).outcomes if names else Counter()
    if len(names) == outcomes[Outcome.UNKNOWN_LABEL] == 1:
        raise ExpertPoolError(f"there is no label {names[0]!r}; `labels` lists them")
    note(f"retired {names[0] if len(names) == 1 else counted(outcomes[Outcome.APPLIED], 'label')}")
    if unknown := outcomes[Outcome.UNKNOWN_LABEL]:
        raise ExpertPoolError(f"{counted(unknown, 'name')} matched no label; `labels` lists them")


def _list(model: "Model", as_json: bool) -> None:
    counts = dict(sorted(model.label_counts.items(), key=lambda item: (-item[1], item[0])))
    if as_json:
        return print_json(counts)
    if not model.examples.concepts:
        return print_table(("label", "documents"), counts.items())
    concepts = {concept.label: concept for concept in model.taxonomy}
    rows = [
        (name, count, concepts[name].code, "; ".join(concepts[name].parents))
        for name, count in counts.items()
    ]
    return print_table(("label", "documents", "code", "parents"), rows)


def _stored(settings: Settings) -> "Model":
    from expert_pool.storage.snapshot import read_without_pool

    with existing(settings) as connections:
        return read_without_pool(connections.store, ["concepts"])
