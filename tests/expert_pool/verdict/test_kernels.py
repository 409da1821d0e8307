"""Each kernel of the verdict beside its plain twin."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from expert_pool import Classifier, Document, ModelSettings, matching
from expert_pool.text.batch import Phraser
from expert_pool.text.phrases import TAGGED
from expert_pool.verdict import combiner, copies
from expert_pool.verdict import signals as s
from expert_pool.verdict.selection import TOP_SCORES, select
from tests.stories import at_random, stories


@pytest.mark.parametrize("numbers", [[2], [0, 3], [0, 1, 2, 4]])
def test_signals_and_their_weighted_sum(numbers):
    chance = np.random.default_rng(0)
    votes = np.exp(chance.normal(0, 6, (20, 5, 4))).astype(np.float32)
    matches = chance.random((20, 5, 4), np.float32).round(1) * 2
    found = np.empty((20, s.SIGNALS, len(numbers)), np.float32)
    s.gather(votes, matches, np.array(numbers), np.arange(len(numbers)), (1.0, 4.0), found)

    (_, yes, no, linear), (rule, plain, refined, name) = (
        a[:, numbers].transpose(2, 0, 1) for a in (votes, matches)
    )
    scores = [np.log((yes + 1.0) / (no + 4.0)), plain, refined]
    leads = [
        [[row[i] - max(np.delete(row, i), default=row[i]) for i in range(len(row))] for row in score]
        for score in scores
    ]
    if len(numbers) == 1:
        leads[0] = np.log((yes + s.LONE_PRIOR) / (no + s.LONE_PRIOR))
    expected = np.stack([*scores, *leads, linear - 1, rule, name.clip(max=1), np.ones_like(yes)], 1)
    assert found == pytest.approx(expected, abs=1e-4, rel=1e-5)

    found[:, s.LINEAR] = 1
    weights, log_odds = (
        chance.normal(size=(s.WEIGHTS, len(numbers))).astype(np.float32),
        np.zeros_like(yes, order="C"),
    )
    s.weigh(found, weights, log_odds)
    sums = np.einsum("dsl,sl->dl", found, weights[: s.SIGNALS])
    bends = sum(
        weights[bend] * (sums - weights[knee]).clip(0) for knee, bend in zip(s.KNEES, s.BENDS, strict=True)
    )
    assert log_odds == pytest.approx(sums + bends, abs=1e-3)


@given(st.lists(st.tuples(st.integers(-4, 4), st.integers(-2, 2)), max_size=9), st.booleans(), st.booleans())
def test_selection(pairs, exclusive, all_scores):
    row, cuts = np.array(pairs, np.float32).reshape(-1, 2).T.copy()
    chosen = select(np.array([row, row]), cuts, exclusive, all_scores)

    ranked = sorted(range(len(row)), key=lambda column: -row[column])
    labels = ranked[:1] if exclusive else [column for column in ranked if row[column] > cuts[column]]
    shown = [
        column for place, column in enumerate(ranked) if all_scores or place < TOP_SCORES or column in labels
    ]
    assert (chosen.shown.tolist(), chosen.given.tolist()) == (shown * 2, labels * 2)
    assert chosen.probabilities == pytest.approx(1 / (1 + np.exp(-row[shown * 2])))
    assert chosen.ends.tolist() == [[len(shown), 2 * len(shown)], [len(labels), 2 * len(labels)]]
    if not exclusive:
        assert chosen.unsure.tolist() == [bool((row == cuts).any())] * 2


def test_matching_prototypes_and_rules():
    model = Classifier(ModelSettings(negative_tests=True))
    model.learn(stories(300) + at_random(stories(40, 300)))
    model.retrain()
    learned, documents = model.version.learned, stories(60, 1000)
    batch = Phraser(model.settings).batch(documents)
    matches, fired = model.version.matches(batch, 3, learned.rule_confidences)

    row_of = dict(zip(learned.term_keys.tolist(), learned.term_rows.tolist(), strict=True))
    for place, document in enumerate(documents):
        phrases, totals, squares = (
            batch.phrases[batch.starts[place] : batch.starts[place + 1]],
            np.zeros((3, 4)),
            0,
        )
        for key, count, pattern in phrases[["key", "count", "pattern"]].tolist():
            if (row := row_of.get(key, None if pattern else 0)) is not None:
                length, idf = learned.cells[row, :2]
                squares += (value := (1 + np.log(count)) * idf) ** 2
                for cell in learned.cells[row + 1 : row + 1 + int(length)]:
                    totals[int(cell[0])] += value * cell
        expected = totals[:, 1:3] / squares**0.5
        assert matches[place, :, 1:3] == pytest.approx(expected + [0, 1] * learned.biases[:, None], abs=1e-4)
        assert matching.term_weights(model.version.matcher, phrases, 1).sum(0)[1:3] == pytest.approx(
            expected[1], abs=1e-4
        )

        words = document.text.split()
        holds = np.array(
            [all((test.word in words) == test.present for test in rule.tests) for rule in learned.rules]
        )
        assert fired[place].tolist() == holds.tolist()
        best = [
            learned.rule_confidences[holds & (learned.rule_labels == label)].max(initial=0)
            for label in range(3)
        ]
        assert matches[place, :, matching.RULE].tolist() == best
    assert 0 < fired.mean() < 1


def test_sketches_and_the_nearest():
    words = [f"w{number}" for number in range(80)]
    texts = [" ".join(words[:kept] + ["x"] * (80 - kept)) for kept in (80, 76, 30)] + ["..."]
    batch = Phraser(ModelSettings()).batch([Document(text=text, fields={"list": text}) for text in texts])
    found, places = copies.sketches(batch.starts, batch.phrases)
    for sketch, phrases in zip(found, np.split(batch.phrases, batch.starts[1:-1]), strict=True):
        keys = sorted(phrases["key"][phrases["roles"] & TAGGED == 0].tolist(), key=lambda key: -(key % 2**62))
        least = {(key >> 16) % 64: max(key >> 8 & 255, 1) for key in keys}
        assert sketch.tolist() == [least.get(place, 0) for place in range(64)]

    empty_pool = Classifier().pool.slots
    nearest, similarities = copies.originals(found, places, batch.phrases, found[[3, 0]], empty_pool, 0)
    assert nearest.tolist() == [1, 1, -1, -1]
    assert (
        similarities[1] == ((found[0] == found[1]) & (found[0] > 0)).sum() / (found[0] | found[1] > 0).sum()
    )


def test_the_combiner_recovers_planted_odds_and_its_weights_give_them_back():
    chance = np.random.default_rng(0)
    signals = chance.normal(size=(20_000, s.SIGNALS)).astype(np.float32)
    signals[:, s.CONSTANT] = 1
    planted = 2 * signals[:, s.EXPERTS] - signals[:, s.RULE] - 1
    planted -= 0.5 * (planted - 1.5).clip(0)
    applies, log_priors = (
        chance.random(len(signals)) < combiner.sigmoid(planted),
        np.full(len(signals), -2, np.float32),
    )
    coefficients, log_odds = combiner.fit(signals, log_priors, applies)
    assert np.abs(combiner.sigmoid(log_odds) - combiner.sigmoid(planted)).mean() < 0.015

    weighed = np.zeros((len(signals), 1), np.float32)
    s.weigh(
        signals[..., None].copy(),
        combiner.label_weights(coefficients, log_priors[:1]).astype(np.float32),
        weighed,
    )
    assert weighed[:, 0] == pytest.approx(log_odds, abs=1e-3)
