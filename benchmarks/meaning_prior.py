"""Fits the fixed weights in expert_pool/experts/meaning/fitting.py, on training splits only, and prints them.

python -m benchmarks.meaning_prior
"""

import random
from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks import corpora
from benchmarks.few_labels import CORPORA, anonymous, label_names
from expert_pool import DeclareLabel, Document
from expert_pool.ensemble.combiner import sigmoid
from expert_pool.evaluation.metrics import label_matrix
from expert_pool.examples.sample import MOST_SAMPLED
from expert_pool.experts.meaning import fitting
from expert_pool.experts.meaning.expert import Fitter
from expert_pool.experts.meaning.space import study
from expert_pool.experts.training_set import TrainingSet
from expert_pool.model import Model

SIZES = (0, 0, 15, 50, 50, 200, 1000, 4000)
SCORED = 500
NEGATIVES_KEPT = 6000


def trials(name: str) -> Iterator[tuple[dict[str, np.ndarray], np.ndarray]]:
    """Each term's value and the truth, as `[document, label]`. The last eighth of the split is scored."""
    train, chance = corpora.load(name).train, random.Random(0)
    train = train if name in ("reuters-modapte", "nyt-headlines") else chance.sample(train, len(train))
    pool, later = train[: len(train) * 7 // 8], train[len(train) * 7 // 8 :]
    background = study(chance.sample(pool, min(len(pool), MOST_SAMPLED)), Model().settings)
    for size, (is_named, has_background) in product(SIZES, ((True, True), (True, False), (False, False))):
        if size == 0 and (not is_named or name == "thucnews-zh"):  # Its names are in English.
            continue
        model, examples, scored = Model(), chance.sample(pool, size), chance.sample(later, SCORED)
        if is_named:
            model.learn([DeclareLabel(label) for label in label_names(train)])
        else:
            examples, scored = anonymous(examples), anonymous(scored)
        for example in examples:
            model.examples.admit(example, 0)
        yield (
            _terms(model, background if has_background else None, scored),
            label_matrix(scored, model.labels),
        )


def _terms(model: Model, background: object, scored: list[Document]) -> dict[str, np.ndarray]:
    training = TrainingSet(model.examples.shuffled(), model.ensemble.labels, model.settings, background)
    fitter = Fitter(training)
    sums = fitter.sums(training.fold(np.ones(len(training.examples), np.bool_)))
    directions, biases = fitting.evidence(fitter.space, sums, fitter.names, fitter.covariance)
    vectors = fitter.space.centred(fitter.space.encode_all(scored, model.settings), fitter.mean)
    terms = {name: vectors @ direction.T for name, direction in directions.items()}
    return terms | {name: np.tile(bias, (len(scored), 1)) for name, bias in biases.items()}


def logistic(inputs: np.ndarray, applies: np.ndarray, counts: np.ndarray) -> np.ndarray:
    weights, stiffness = np.zeros(inputs.shape[1]), 10
    for _ in range(16):
        chances = sigmoid(inputs @ weights)
        curvature = (inputs.T * (counts * chances * (1 - chances))) @ inputs + stiffness * np.eye(
            len(weights)
        )
        weights -= np.linalg.solve(curvature, (counts * (chances - applies)) @ inputs + stiffness * weights)
    return weights


def main() -> None:
    chance, kept = np.random.default_rng(0), []
    for name in (*CORPORA, "thucnews-zh"):
        for terms, truth in trials(name):
            shares = np.where(truth, 1, min(1, NEGATIVES_KEPT / truth.size))
            at, values = (
                chance.random(truth.shape) < shares,
                np.stack(list(terms.values()), 2, dtype=np.float16),
            )
            kept.append((values, at, truth[at], SCORED / max(truth.sum(), SCORED) / shares[at]))
    applies, counts = (np.concatenate([trial[part] for trial in kept]) for part in (2, 3))
    weights = logistic(np.vstack([values[at] for values, at, *_ in kept]).astype(float), applies, counts)
    print("PRIOR =", dict(zip(terms, weights.round(3).tolist(), strict=True)))

    with_leads, known = (
        [],
        np.concatenate([values[at][:, list(terms).index("known")] for values, at, *_ in kept]),
    )
    for values, at, *_ in kept:
        scores = values @ weights
        second, best = np.sort(scores)[:, -2:].T[..., None]
        with_leads.append(
            np.column_stack([scores[at], (scores - np.where(scores == best, second, best))[at]])
        )
    inputs = np.column_stack([np.vstack(with_leads), np.ones(len(applies))])
    # The bends apply to the sum, which they in turn change, so the two are fitted until they agree.
    line = logistic(inputs, applies, counts)
    for _ in range(4):
        excess = np.maximum(inputs @ line - fitting.KNEE, 0)
        fitted = logistic(np.column_stack([inputs, excess * (1 - known), excess * known]), applies, counts)
        line = fitted[:3]
    print("SCALE, LEAD, SHIFT =", *line.round(3))
    print("BEND_IF_NEW, BEND_IF_KNOWN =", *fitted[3:].round(3))


if __name__ == "__main__":
    main()
