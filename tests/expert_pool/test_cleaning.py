import random

import numpy as np
import pytest
from msgspec.structs import replace

from expert_pool import Classifier, Decision
from tests.stories import at_random, stories

FRESH = stories(90, 5000)


def trained(documents, **options):
    model = Classifier(**options)
    model.learn(documents)
    return model, model.retrain()


def accuracy(model, documents):
    return np.mean([p.labels == d.labels for p, d in zip(model.classify(documents), documents, strict=True)])


def half_tagged(documents):
    return [replace(one, labels=one.labels * (random.Random(one.id).random() < 0.5)) for one in documents]


def test_recall_holds_when_half_of_the_tags_are_missing_and_more_such_documents_follow():
    model, info = trained(half_tagged(stories(900)))
    assert info.tagged_share == pytest.approx(0.5, abs=0.07)
    assert model.scores(FRESH).max(1).mean() > 0.85
    model.learn(half_tagged(stories(600, 900)))
    assert accuracy(model, FRESH) > 0.95


@pytest.mark.parametrize("documents", [stories(900), at_random(stories(900))])
def test_neither_whole_tags_nor_random_ones_are_taken_for_incomplete(documents):
    info = trained(documents)[1]
    assert (info.tagged_share, info.set_aside) == (1, 0)


@pytest.mark.parametrize(
    ("leak", "live"),
    [
        (lambda label: {"desk": f"filed under {label}"}, None),
        (lambda label: {"desk": f"filed under {label}"}, {"desk": "filed under sport"}),
        (lambda label: {"desk": " ".join(f"{label}{n}" for n in range(30))}, {"desk": "oil1 oil2 oil3"}),
    ],
)
def test_a_field_that_gives_the_label_away_is_not_read(leak, live):
    archive = [
        replace(one, fields=leak(one.labels[0]) | {"day": f"d{n % 7}"}) for n, one in enumerate(stories(300))
    ]
    model, info = trained(archive)
    assert info.ignored_fields == ["desk"]
    assert accuracy(model, [replace(one, fields=live) for one in FRESH]) > 0.95


def test_fields_are_read_when_there_is_nothing_else():
    model, info = trained([replace(one, text="", fields={"body": one.labels[0]}) for one in stories(300)])
    assert (
        info.ignored_fields,
        model.classify([replace(FRESH[0], text="", fields={"body": "oil"})])[0].labels,
    ) == ([], ["oil"])


@pytest.mark.parametrize(
    "decision", [Decision(target_precision=0.9), Decision(label_target_precisions={"oil": 0.9})]
)
def test_a_target_precision_that_cannot_be_met_is_said_to_be(decision):
    assert "a precision of 0.9" in trained(at_random(stories(600)), decision=decision)[0].unmet_target
    assert trained(stories(300), decision=decision)[0].unmet_target is None
