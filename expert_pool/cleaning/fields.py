"""Finding named fields that give the label away, such as an old filter's verdict in an archive of mail.

A model that leans on one looks perfect on its examples, and fails on live traffic, which lacks it.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from expert_pool.examples.example import Example
from expert_pool.examples.taxonomy import Labels
from expert_pool.examples.truth import NO, YES, SparseTruth
from expert_pool.features.terms import TermMatrix
from expert_pool.records import Document
from expert_pool.settings import ModelSettings

_SAMPLE = 2000
_FEWEST_OF_A_KIND = 20
# A term gives a label away if the share of its documents that have the term differs from the share of the
# others by this much. No honest header of the SpamAssassin corpus comes near it.
_LEAST_GAP = 0.75
_LEAST_SHARE = 0.5  # Of all tags, that a field must give away.
_COMMONEST_LABELS = 64


def leaking_fields(shuffled: Sequence[Example], labels: Labels, settings: ModelSettings) -> list[str]:
    examples, holders = shuffled[:_SAMPLE], defaultdict(list)
    for row, example in enumerate(examples):
        for name in example.fields or ():
            holders[name].append(row)
    if not holders or not any(example.title or example.text for example in examples):
        return []
    truth = SparseTruth(examples, labels).dense()
    truth = truth[:, (-(truth == YES).sum(0)).argsort(kind="stable")[:_COMMONEST_LABELS]]
    yes, no = (truth == YES).sum(0), (truth == NO).sum(0)
    is_tested = np.minimum(yes, no) >= _FEWEST_OF_A_KIND
    gaps = ((truth == YES) / np.maximum(yes, 1) - (truth == NO) / np.maximum(no, 1))[:, is_tested]
    leaking = []
    for name, rows in sorted(holders.items()):
        if len(rows) < _LEAST_GAP * _FEWEST_OF_A_KIND:
            continue
        matrix = TermMatrix.of([Document(text=(examples[row].fields or {})[name]) for row in rows], settings)
        documents = np.repeat(rows, np.diff(matrix.indptr))
        # Merely having the field may be what gives it away.
        widest = [
            max(abs(np.bincount(matrix.terms, gap[documents], 1)).max(), abs(gap[rows].sum()))
            for gap in gaps.T
        ]
        if yes[is_tested] @ (np.array(widest) > _LEAST_GAP) > _LEAST_SHARE * yes.sum():
            leaking.append(name)
    return leaking
