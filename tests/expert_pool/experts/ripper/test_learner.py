import itertools

import numpy as np
import pytest

from expert_pool.experts.ripper import learner
from expert_pool.experts.ripper.learner import learn_rules

PLANTED = {(10,), (20, 21), (20, 22), (30, 31, 32)}


def planted_documents(seed, noise):
    random = np.random.default_rng(seed)
    share = np.full(600, 0.02)
    share[20:23], share[30:33], share[100:120] = 0.18, 0.3, 0.5
    holds = random.random((6000, 600)) < share
    truth = np.any([holds[:, tests].all(axis=1) for tests in PLANTED], axis=0)
    return holds, truth, truth ^ (random.random(6000) < noise)


def predicted(index, rules):
    return np.any([index.covered(rule) for rule in rules], axis=0)


@pytest.mark.parametrize("noise", [0, 0.02, 0.05])
@pytest.mark.parametrize("seed", range(5))
def test_recovers_planted_rules_from_noisy_labels(index_of, seed, noise):
    holds, truth, positive = planted_documents(seed, noise)
    index = index_of(holds)
    rules = learn_rules(index, positive, seed=seed)
    assert {tuple(sorted(rule.present)) for rule in rules} >= PLANTED
    # Chance rules can pay their way, since a rule is charged half its bits, but they fit little of the noise.
    assert (predicted(index, rules) != truth).sum() <= (positive != truth).sum() / 8


def test_recovers_a_negative_test_only_when_allowed(index_of):
    holds, _, _ = planted_documents(0, 0)
    positive = (holds[:, 20] & ~holds[:, 30]) ^ (np.random.default_rng(1).random(len(holds)) < 0.02)
    index = index_of(holds)
    assert learn_rules(index, positive, negative_tests=True)[0][:2] == ((20,), (30,))
    assert {rule.absent for rule in learn_rules(index, positive)} == {()}


def test_learns_next_to_nothing_from_noise_and_stops_early(index_of, monkeypatch):
    splits = []
    split = learner.split
    monkeypatch.setattr(learner, "split", lambda *arguments: splits.append(1) or split(*arguments))
    holds, _, _ = planted_documents(0, 0)
    rules = learn_rules(index_of(holds), np.random.default_rng(5).random(len(holds)) < 0.2)
    assert sum(rule.positives for rule in rules) < 24  # Of 1,200.
    assert len(splits) < 60  # Covering every positive would take hundreds of rules.


@pytest.mark.parametrize(
    ("first", "optimised"),
    [
        ((30,), (30, 31, 32)),  # Too wide, and revised.
        ((30, 31, 32, 100), (30, 31, 32)),  # Too narrow, and pruned.
        ((100, 30), (30, 31, 32)),  # Wrong from its first test, so only a replacement helps.
    ],
)
def test_optimisation_mends_a_rule(index_of, monkeypatch, first, optimised):
    holds, _, _ = planted_documents(0, 0)
    grow, given = learner.Grower.grow, [first]
    monkeypatch.setattr(learner.Grower, "grow", lambda *arguments: given.pop() if given else grow(*arguments))
    rising = itertools.count()
    monkeypatch.setattr(learner, "purity", lambda *_: next(rising))  # Prunes nothing.
    monkeypatch.setattr(learner, "MAX_RULES", 1)
    index, positive = index_of(holds), holds[:, optimised].all(axis=1)
    assert [rule.present for rule in learn_rules(index, positive, loss_ratio=20, optimisations=0)] == [first]
    given.append(first)
    assert [set(rule.present) for rule in learn_rules(index, positive, loss_ratio=20)] == [set(optimised)]


@pytest.mark.parametrize(("loss_ratio", "terms"), [(0.2, {0}), (1, {0, 1}), (5, {0, 1, 2})])
def test_loss_ratio_sets_how_doubtful_a_rule_may_be(index_of, loss_ratio, terms):
    group = np.arange(6000) % 10
    chance = np.array([0.98, 0.68, 0.33, *[0] * 7])[group]
    positive = np.random.default_rng(0).random(6000) < chance
    rules = learn_rules(index_of(group[:, None] == np.arange(10)), positive, loss_ratio=loss_ratio)
    assert {term for rule in rules for term in rule.present} == terms


def test_the_seed_alone_decides_the_rules(index_of, random_documents):
    holds = random_documents(0, documents=1000)
    positive = np.random.default_rng(1).random(1000) < 0.8 * holds[:, 20:40].any(axis=1)
    first, again, other = (learn_rules(index_of(holds), positive, seed=seed) for seed in (7, 7, 8))
    assert first == again != other


def test_rules_carry_their_coverage_of_the_documents_used(index_of):
    holds, _, positive = planted_documents(0, 0.02)
    index, use = index_of(holds), np.arange(len(holds)) % 3 > 0
    rules = learn_rules(index, positive, use)
    assert rules == learn_rules(index, positive ^ ~use, use)
    assert len(rules) >= len(PLANTED)
    for rule in rules:
        covered = positive[index.covered(rule) & use]
        assert (rule.positives, rule.negatives) == (covered.sum(), (~covered).sum())
        assert rule.confidence == (covered.sum() + 1) / (len(covered) + 2)


def test_repeated_documents_cannot_make_rules_without_end(index_of):
    holds = np.repeat(np.eye(1000, dtype=bool), 6, axis=0)
    rules = learn_rules(index_of(holds), np.arange(6000) < 1800, optimisations=0)
    assert len(rules) == learner.MAX_RULES


@pytest.mark.parametrize("negative_tests", [False, True])
@pytest.mark.parametrize(
    ("holds", "positive", "tests"),
    [
        (np.zeros((0, 0), bool), [], []),
        (np.eye(9, dtype=bool), [False] * 9, []),
        (np.eye(9, dtype=bool), [True] * 9, [()]),
        (np.zeros((9, 0), bool), [True] + [False] * 8, []),
        (np.ones((9, 2), bool), [True] + [False] * 8, []),
        (np.eye(9, dtype=bool), [True] + [False] * 8, [(0,)]),
    ],
)
def test_smallest_problems(index_of, holds, positive, tests, negative_tests):
    rules = learn_rules(index_of(holds), np.array(positive, bool), negative_tests=negative_tests)
    assert [rule.present for rule in rules] == tests


def test_bad_arguments_are_named(index_of):
    index = index_of(np.eye(3, dtype=bool))
    with pytest.raises(ValueError, match="positive has 2 entries for 3"):
        learn_rules(index, np.ones(2, bool))
    with pytest.raises(ValueError, match="loss_ratio"):
        learn_rules(index, np.ones(3, bool), loss_ratio=0)
