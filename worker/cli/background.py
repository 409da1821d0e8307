"""`--background`: unlabelled files to learn the language from."""

from collections.abc import Sequence

import click

from expert_pool.errors import ExpertPoolError
from expert_pool.examples.sample import Sample
from expert_pool.records import Document
from expert_pool.settings import ModelSettings
from worker.cli.inputs import Inputs

background_option = click.option(
    "--background",
    multiple=True,
    metavar="PATH",
    help="Unlabelled documents to learn the language from. May be repeated.",
)


def read_background(paths: Sequence[str], inputs: Inputs, settings: ModelSettings) -> list[Document]:
    if not paths:
        return []
    if not settings.uses_meaning:
        raise ExpertPoolError("--background has no use with --encoder none or --preset paper: leave one out")
    sample = Sample(settings.seed)
    sample.add(inputs.documents(paths))
    if not sample.documents:
        raise ExpertPoolError("--background has no documents: check which field or column holds the text")
    return sample.documents
