"""`expert-pool rules`: what RIPPER learned."""

from difflib import get_close_matches

import click

from expert_pool.errors import ExpertPoolError
from expert_pool.experts.ripper import rules as written
from worker.cli.options import json_option, with_settings
from worker.cli.output import print_json
from worker.settings import Settings
from worker.terminal import printable


@click.command()
@click.argument("labels", nargs=-1)
@json_option
@click.option("--lucene", is_flag=True, help="Print each label's rules as a Lucene query.")
@click.option(
    "--lucene-field",
    multiple=True,
    default=written.DOCUMENT_FIELDS,
    show_default=True,
    metavar="NAME",
    help="A field of your index in which to look for the document's words.",
)
@with_settings()
def rules(
    settings: Settings, labels: tuple[str, ...], as_json: bool, lucene: bool, lucene_field: tuple[str, ...]
) -> None:
    """Show the live version's rules, for some labels or for all."""
    from worker.cli.stored import load_model

    model = load_model(settings)
    for label in labels:
        if label not in model.labels:
            hint = "".join(f"; did you mean {near!r}?" for near in get_close_matches(label, model.labels, 1))
            raise ExpertPoolError(f"the model has no label {label!r}{hint}")
    if model.version is None:
        raise ExpertPoolError("no rules have been trained yet; run `expert-pool retrain`")
    learned = model.rules()
    rule_sets = {label: learned.get(label, []) for label in labels or sorted(model.labels)}
    if lucene:
        queries = {label: written.as_lucene(rules, lucene_field) for label, rules in rule_sets.items()}
        _print_queries(queries, as_json, named=len(labels) != 1)
    elif as_json:
        print_json(rule_sets)
    else:
        click.echo(written.as_text(rule_sets))


def _print_queries(queries: dict[str, str], as_json: bool, named: bool) -> None:
    if as_json:
        print_json(queries)
        return
    for label, query in queries.items():
        click.echo(f"{printable(label)}\t" * named + printable(query))
