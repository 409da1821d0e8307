"""The demo's news. Every item is invented, model-written and model-labelled."""

from pathlib import Path

from expert_pool.records import Document
from producers.inputs import read_inputs


def demo_documents() -> list[Document]:
    """Short items on six topics, in mixed order. Some have two labels, and a few have none."""
    records = read_inputs([Path(__file__).with_name("news.tsv")])
    return [record for record in records if isinstance(record, Document)]
