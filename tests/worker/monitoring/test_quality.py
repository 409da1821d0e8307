import numpy as np
import pytest

from expert_pool.settings import LEARNERS
from worker.monitoring.quality import COMMONEST_LABELS, DRIFT_LIMIT, QualityRecord

DAY = 24 * 3600
GOOD, BAD = (90, 10, 10), (20, 80, 80)


def after(record, *batches, now=0):
    """Each batch is (right, false alarms, misses) on one label, the same for every learner."""
    for batch in batches:
        record = record.then({"grain": 1}, np.tile(batch, (len(LEARNERS), 1, 1)), now)
    return record


def test_measures_of_one_batch():
    quality = after(QualityRecord(), (30, 10, 20)).summary()
    expected = {"precision": 0.75, "recall": 0.6, "f1": pytest.approx(2 / 3)}
    assert quality.learners == dict.fromkeys(LEARNERS, expected)
    assert quality.labels == {"grain": expected}


def test_two_hundred_labels_halve_the_weight_of_those_before():
    assert after(QualityRecord(), (200, 0, 0), (0, 200, 200)).summary().learners["combined"]["f1"] == 1 / 3


def test_a_few_labels_are_no_measure():
    assert after(QualityRecord(), (0, 1, 1)).summary() is None
    lucky_start = after(QualityRecord(), (30, 0, 0), (50, 50, 50)).summary()
    assert (lucky_start.usual_f1, lucky_start.drift) == (None, 0)


@pytest.mark.parametrize("f1", [0.05, 0.5, 0.95])
def test_a_steady_stream_does_not_drift_however_hard_it_is(f1):
    record = QualityRecord()
    for right in np.random.default_rng(0).binomial(10, f1, 2000).tolist():
        record = after(record, (right, 10 - right, 10 - right))
        assert record.summary().drift < DRIFT_LIMIT


def test_a_flood_of_bad_labels_does_not_become_usual_but_days_of_them_do():
    fallen = after(QualityRecord(), *[GOOD] * 10, *[BAD] * 1000)
    assert fallen.summary().drift == pytest.approx((0.9 - 0.2) / 0.9)
    assert after(fallen, BAD, now=DAY).usual_f1 == pytest.approx((0.9 + 0.2) / 2)
    assert after(fallen, BAD, now=3 * DAY).summary().drift < DRIFT_LIMIT
    assert after(fallen, *[GOOD] * 5).summary().drift < DRIFT_LIMIT


def test_only_the_commonest_labels_are_followed():
    counts = np.full((len(LEARNERS), 1000, 3), 20)
    record = QualityRecord().then({f"label-{n}": n for n in range(1000)}, counts, 0)
    record = record.then({f"label-{n}": 1000 - n for n in range(1000)}, counts, 0)
    assert list(record.summary().labels) == [f"label-{n}" for n in range(COMMONEST_LABELS)]


def test_it_outlasts_the_learner(connections):
    record = after(QualityRecord(), *[GOOD] * 3)
    record.write(connections.store)
    assert QualityRecord.read(connections.store) == record
