"""`labels`: the taxonomy, and changes to it."""

from collections import Counter

import click

from expert_pool.errors import ExpertPoolError
from expert_pool.records import DeclareLabel, Outcome, RenameLabel, RetireLabel
from worker.cli.options import json_option, with_settings
from worker.cli.output import counted, note, print_json, print_table
from worker.cli.stored import change_model, existing
from worker.settings import Settings

_CHANGES = {"rename": RenameLabel, "declare": DeclareLabel}


@click.command()
@click.argument("action", type=click.Choice(["list", "retire", *_CHANGES]), default="list")
@click.argument("names", nargs=-1)
@click.option(
    "--rarer-than", type=click.IntRange(1), metavar="N", help="Retire all with fewer than N documents."
)
@json_option
@with_settings()
def labels(
    action: str, names: tuple[str, ...], rarer_than: int | None, as_json: bool, settings: Settings
) -> None:
    """List, rename, retire or declare labels.

    \b
    labels                  each label, and how many documents have had it
    labels rename OLD NEW   keep what was learned, under another name
    labels retire LABEL...  stop predicting them, and free their places
    labels declare LABEL    a new topic, which earlier documents do not count against
    """
    if action == "retire":
        return _retire(settings, names, rarer_than)
    change = _CHANGES.get(action)
    wanted = len(change.__struct_fields__) if change else 0
    if len(names) != wanted or rarer_than:
        raise click.UsageError(
            f"`labels {action}` takes {('no label', 'one label', 'two labels')[wanted]}, and no --rarer-than"
        )
    if change is None:
        counts = _counts(settings)
        return print_json(counts) if as_json else print_table(("label", "documents"), counts.items())
    outcomes = change_model(settings, [change(*names)]).outcomes
    if outcomes[Outcome.UNKNOWN_LABEL]:
        raise ExpertPoolError(f"there is no label {names[0]!r}; `labels` lists them")
    if outcomes[Outcome.LABEL_EXISTS]:
        raise ExpertPoolError(f"there is a label {names[-1]!r} already")
    if outcomes[Outcome.TOO_MANY_LABELS]:
        raise ExpertPoolError("the model is at its limit on labels: retire some, or raise --max-labels")
    return note(f"{action}d {' to '.join(names)}")


def _retire(settings: Settings, names: tuple[str, ...], rarer_than: int | None) -> None:
    if bool(names) == bool(rarer_than):
        raise click.UsageError("`labels retire` takes one or more labels, or else --rarer-than")
    if rarer_than:
        names = tuple(label for label, count in _counts(settings).items() if count < rarer_than)
    names = tuple(dict.fromkeys(names))
    outcomes = change_model(settings, [RetireLabel(name) for name in names]).outcomes if names else Counter()
    if len(names) == outcomes[Outcome.UNKNOWN_LABEL] == 1:
        raise ExpertPoolError(f"there is no label {names[0]!r}; `labels` lists them")
    note(f"retired {names[0] if len(names) == 1 else counted(outcomes[Outcome.APPLIED], 'label')}")
    if unknown := outcomes[Outcome.UNKNOWN_LABEL]:
        raise ExpertPoolError(f"{counted(unknown, 'name')} matched no label; `labels` lists them")


def _counts(settings: Settings) -> dict[str, int]:
    from expert_pool.storage.snapshot import read_without_pool

    with existing(settings) as connections:
        model = read_without_pool(connections.store, ())
    return dict(sorted(model.label_counts.items(), key=lambda item: (-item[1], item[0])))
