"""The demo's news. Every item is invented, model-written and model-labelled."""

from pathlib import Path

from expert_pool.records import DefineLabel, Document
from producers.inputs import read_inputs
from producers.inputs.taxonomies import read_taxonomy


def demo_documents() -> list[Document]:
    """Short items on six topics, in mixed order. Some have two labels, and a few have none."""
    records = read_inputs([Path(__file__).with_name("news.tsv")])
    return [record for record in records if isinstance(record, Document)]


def demo_taxonomy() -> list[DefineLabel]:
    """The six topics, each with a description."""
    return read_taxonomy(Path(__file__).with_name("topics.tsv"))
