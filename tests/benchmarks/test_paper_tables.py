"""Floors under the figures that docs/benchmarks.md sets beside the paper's."""

import pytest

from benchmarks import paper_tables
from benchmarks.corpora import REUTERS_ARCHIVE, load, read_reuters


@pytest.fixture(scope="module")
def reuters(corpora):
    return read_reuters(corpora / REUTERS_ARCHIVE)


def test_the_public_archive_gives_the_documented_splits(reuters):
    sizes = {
        name: (len(corpus.train), len(corpus.test), len(corpus.labels)) for name, corpus in reuters.items()
    }
    assert sizes == {"reuters-modapte": (9603, 3299, 90), "reuters-modlewis": (13625, 6188, 90)}
    assert reuters["reuters-modapte"] == load("reuters-modapte")


@pytest.mark.parametrize(("row", "floor"), [("RIPPER", 0.81), ("Rocchio", 0.77), ("Experts, one word", 0.77)])
def test_break_even_on_modapte(reuters, row, floor):
    measure, _ = paper_tables.TABLE_VIII[row]
    assert measure(reuters["reuters-modapte"]) >= floor
