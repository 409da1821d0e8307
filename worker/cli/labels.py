"""`labels`: the taxonomy, and changes to it."""

import click

from expert_pool.errors import ExpertPoolError
from expert_pool.records import DeclareLabel, Outcome, RenameLabel, RetireLabel
from worker.cli.options import json_option, with_settings
from worker.cli.output import note, print_json, print_table
from worker.cli.stored import change_model, existing
from worker.settings import Settings

_CHANGES = {"rename": RenameLabel, "retire": RetireLabel, "declare": DeclareLabel}


@click.command()
@click.argument("action", type=click.Choice(["list", *_CHANGES]), default="list")
@click.argument("names", nargs=-1)
@json_option
@with_settings()
def labels(action: str, names: tuple[str, ...], as_json: bool, settings: Settings) -> None:
    """List, rename, retire or declare labels.

    \b
    labels                  each label, and how many documents have had it
    labels rename OLD NEW   keep what was learned, under another name
    labels retire LABEL     stop predicting it
    labels declare LABEL    a new topic, which earlier documents do not count against
    """
    change = _CHANGES.get(action)
    wanted = len(change.__struct_fields__) if change else 0
    if len(names) != wanted:
        raise click.UsageError(f"`labels {action}` takes {('no label', 'one label', 'two labels')[wanted]}")
    if change is None:
        return _list(settings, as_json)
    outcomes = change_model(settings, [change(*names)]).outcomes
    if outcomes[Outcome.UNKNOWN_LABEL]:
        raise ExpertPoolError(f"there is no label {names[0]!r}; `labels` lists them")
    if outcomes[Outcome.LABEL_EXISTS]:
        raise ExpertPoolError(f"there is a label {names[-1]!r} already")
    if outcomes[Outcome.TOO_MANY_LABELS]:
        raise ExpertPoolError("the model is at its limit on labels, retired ones too: raise --max-labels")
    return note(f"{action}d {' to '.join(names)}")


def _list(settings: Settings, as_json: bool) -> None:
    from expert_pool.storage.snapshot import read_without_pool

    with existing(settings) as connections:
        model = read_without_pool(connections.store, ())
    counts = sorted(model.label_counts.items(), key=lambda item: (-item[1], item[0]))
    if as_json:
        print_json(dict(counts))
    else:
        print_table(("label", "documents"), counts)
