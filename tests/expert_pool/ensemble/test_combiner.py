import numpy as np
import pytest

from expert_pool.ensemble import combiner, fitting
from expert_pool.ensemble.combiner import CEILING, OVERRIDE, ROW, WEIGHED, Combiner, sigmoid
from expert_pool.experts.interface import Signal

ROWS = np.array([(-1, WEIGHED), (-1, CEILING), (-1, OVERRIDE), (0, WEIGHED)], ROW)
KNEES = (-1.0, 1.5)


def plain(signals, weights, rivals):
    """One document's signals with their leads, and its log-odds."""
    score, _, _, _ = signals
    lead = [
        own - max((score[rival] for rival in rivals if rival != column), default=0)
        for column, own in enumerate(score)
    ]
    inputs = np.array([score, 0 * score, 0 * score, lead, np.ones_like(score)])
    sums = (inputs * weights[:5]).sum(0)
    sums = sums + sum(
        bend * np.maximum(sums - knee, 0) for knee, bend in zip(KNEES, weights[5:], strict=True)
    )
    return inputs, sums


def bounded(sums, ceiling, bound):
    sums = np.minimum(sums, ceiling)
    return np.where(bound > 0, np.maximum(sums, bound), np.where(bound < 0, np.minimum(sums, bound), sums))


@pytest.mark.parametrize("rivals", [[0], [0, 3], [0, 1, 2, 4]])
@pytest.mark.parametrize("share", [1.0, 0.7])
@pytest.mark.parametrize("learns", [False, True])
def test_the_combiner_agrees_with_its_plain_twin(rivals, learns, share):
    chance = np.random.default_rng(0)
    signals = chance.normal(0, 2, (4, 200, 5)).astype(np.float32)
    signals[1] += 4
    signals[2] *= chance.random((200, 5)) < 0.1
    fitted, to_prior = chance.normal(size=(2, 7, 5)).astype(np.float32)
    truth, label_counts = chance.integers(-1, 2, (200, 5), np.int8), np.sort(chance.integers(1, 6, 200))
    state = Combiner(
        ROWS,
        fitted,
        to_prior,
        np.zeros(5, np.float32),
        fitted.copy(),
        KNEES,
        *np.array([rivals, rivals]),
        share,
    )
    truth *= np.arange(5) < label_counts[:, None]  # A label that came later is not judged.
    found = np.empty((200, 5), np.float32)
    if learns:
        combiner.combine_and_learn(state, signals.copy(), found, label_counts, truth)
    else:
        combiner.combine(state, signals.copy(), found)

    shrinkage = np.zeros(5)
    for document in range(200):
        present = [rival for rival in rivals if rival < label_counts[document] or not learns]
        inputs, log_odds = plain(signals[:, document], fitted + shrinkage * to_prior, present)
        assert found[document] == pytest.approx(
            bounded(log_odds, signals[1, document] if share == 1 else np.inf, signals[2, document]), abs=1e-2
        )
        signs = truth[document]
        gradients = (inputs * to_prior[:5]).sum(0).clip(-combiner.MOST_GRADIENT, combiner.MOST_GRADIENT)
        chances = sigmoid(log_odds)  # The slope of log(share p) for a yes, and of log(1 - share p) for a no.
        errors = (1 - chances) * np.where(signs > 0, 1, -share * chances / (1 - share * chances + 1e-9))
        steps = combiner.LEARNING_RATE * errors * gradients * (signs != 0)
        moves = np.isin(range(5), present) & (signs * log_odds < combiner.SURE) & learns
        shrinkage = (shrinkage + steps * moves).clip(0, 1)
    assert state.shrinkage == pytest.approx(shrinkage, abs=1e-3)


def test_a_fit_recovers_planted_odds_and_its_weights_give_them_back():
    chance = np.random.default_rng(0)
    values = np.column_stack([chance.normal(size=(20_000, 2)), np.ones(20_000)]).astype(np.float32)
    planted = values @ [2, -1, -1]
    planted -= 0.5 * (planted - 1.5).clip(0)
    applies, log_priors = chance.random(len(values)) < sigmoid(planted), np.full(len(values), -2, np.float32)
    fit, log_odds = fitting.fit([Signal("a"), Signal("b"), Signal("baseline")], values, log_priors, applies)
    assert np.abs(sigmoid(log_odds) - sigmoid(planted)).mean() < 0.015

    sums = values @ [base + slope * fitting.commonness(-2) for base, slope in fit.weights.values()]
    bends = sum(bend * (sums - knee).clip(0) for knee, bend in zip(fit.knees, fit.bends, strict=True))
    assert sums + bends == pytest.approx(log_odds, abs=1e-3)
