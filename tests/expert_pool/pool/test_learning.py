import itertools
import math
import random
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from expert_pool import Classifier, DeclareLabel, Document, ModelSettings
from expert_pool.memory.example import Example
from expert_pool.pool import update
from expert_pool.pool.policy import LINEAR_START
from expert_pool.pool.pool import Pool
from expert_pool.pool.table import LINEAR, NO, YES
from expert_pool.text.batch import Phraser

LABELS = ["x", "y", "z"]
texts = st.lists(st.sampled_from(["ira", "killed", "taxi", "wheat", "corn", "bank"]), min_size=1, max_size=6)
streams = st.lists(st.tuples(texts, st.sets(st.sampled_from(LABELS))), min_size=1, max_size=9)


def active_phrases(words, span):
    return {
        tuple((place - chosen[0], words[place]) for place in chosen)
        for size in range(1, span + 1)
        for chosen in itertools.combinations(range(len(words)), size)
        if chosen[-1] - chosen[0] < span
    }


def figure_3(stream, label, span, beta):
    """The paper's algorithm, step by step. Returns each phrase's [no, yes] weights."""
    pool = {}
    for words, labels in stream:
        experts = [pool.setdefault(phrase, [1.0, 1.0]) for phrase in active_phrases(words, span)]
        before = sum(map(sum, experts))
        for weights in experts:
            weights[label not in labels] *= beta
        after = sum(map(sum, experts))
        for weights in experts:
            weights[:] = [weight * before / after for weight in weights]
    return pool


def documents(stream):
    return [
        Document(id=str(n), text=" ".join(words), labels=list(labels))
        for n, (words, labels) in enumerate(stream)
    ]


@given(streams, texts, st.integers(1, 4), st.sampled_from([0.3, 0.5]))
def test_the_paper_preset_is_figure_3(stream, question, span, beta):
    model = Classifier(ModelSettings.of_preset("paper", phrase_words=span, beta=beta))
    model.learn([*map(DeclareLabel, LABELS), *documents(stream)])
    scores = model.scores([Document(text=" ".join(question))], "sleeping-experts")[0]

    seen = Counter(phrase for words, _ in stream for phrase in active_phrases(words, span))
    voters = [phrase for phrase in active_phrases(question, span) if seen[phrase] >= 2]
    for label, score in zip(LABELS, scores, strict=True):
        pool = figure_3(stream, label, span, beta)
        if voters:
            expected = sum(pool[phrase][1] for phrase in voters) / sum(sum(pool[phrase]) for phrase in voters)
            assert score == pytest.approx(expected, abs=1e-3)
        else:
            assert score < 0.5


def sparse_default(stream, label, policy):
    """The default's twin, for streams so short that every phrase is a term and counts are exact."""
    cells, seen, positives = {}, defaultdict(int), 0
    for words, labels in stream:
        phrases, sign = active_phrases(words, 2), 1 if label in labels else -1
        yes, no, linear = (sum(cells[p][lane] for p in phrases if p in cells) for lane in range(3))
        log_odds = math.log((yes + policy.prior_yes) / (no + policy.prior_no))
        if sign * log_odds <= policy.margin or sign * (linear + LINEAR_START) < policy.linear_margin:
            beta = policy.beta ** (2 / (1 + math.exp(sign * log_odds)))
            for phrase in phrases - cells.keys():
                commoner = seen[phrase] / (positives + 1)
                if commoner <= (policy.commoner_in_positive if sign > 0 else policy.commoner_in_negative):
                    cells[phrase] = [1 / (1 + update.DOUBT * commoner), 1, 0]
            awake = phrases & cells.keys()
            before = sum(cells[p][0] + cells[p][1] for p in awake)
            for phrase in awake:
                cells[phrase][sign > 0] *= beta
            after = sum(cells[p][0] + cells[p][1] for p in awake)
            step = sign * min(max(1 - sign * (linear + LINEAR_START), 0), update.MOST_LINEAR_STEP)
            for phrase in awake:
                share = update.PLASTICITY[seen[phrase]] / sum(update.PLASTICITY[seen[p]] for p in awake)
                yes, no, weight = cells[phrase]
                cells[phrase] = [yes * before / after, no * before / after, weight + step * share]
        positives += sign > 0
        for phrase in phrases:
            seen[phrase] += 1
    return cells


@settings(max_examples=60)
@given(streams, texts)
def test_the_default_agrees_with_its_plain_twin(stream, question):
    model = Classifier()
    model.learn([*map(DeclareLabel, LABELS), *documents(stream)])
    votes = model.pool.votes(Phraser(model.settings).batch([Document(text=" ".join(question))]), len(LABELS))[
        0
    ]
    for number, label in enumerate(LABELS):
        cells = sparse_default(stream, label, model.pool.policy)
        expected = np.sum([cells.get(phrase, [0, 0, 0]) for phrase in active_phrases(question, 2)], 0)
        assert votes[number, [YES, NO, LINEAR]] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_after_a_million_updates_weights_are_finite_and_a_label_can_turn(preset):
    chosen = ModelSettings.of_preset(preset)
    pool, phraser = Pool(chosen), Phraser(chosen)
    pool.add_label(0)
    pool.policy = pool.policy._replace(linear_margin=math.inf)  # So that the default skips none.

    def example(text, applies):
        return Example(1, 1, (0,) * applies, None, "", None, 0, b"", text=text)

    def log_odds(text):
        _, yes, no, _ = pool.votes(phraser.batch([Document(text=text)]), 1)[0, 0]
        return math.log((yes + pool.policy.prior_yes) / (no + pool.policy.prior_no))

    chance = random.Random(0)
    sure = "wheat harvest silo barley acreage tonnes"
    lessons = [example(sure, True)] * 500 + [
        example(f"wheat {chance.choice('kmnpq')}x", chance.random() < 0.5) for _ in range(500)
    ]
    batch = phraser.batch(lessons)
    for _ in range(1000):
        pool._learn_batch(batch, [(lesson, 1, True) for lesson in lessons])
    weights = pool.weights(batch.phrases["key"].copy(), 0)
    assert np.isfinite(weights).all()
    assert weights[:, [YES, NO]].min() > 0
    assert log_odds(sure) > 0

    pool.replay(phraser, [example(sure, False)] * 30)
    assert log_odds(sure) < 0


def test_documents_from_before_a_label_count_against_it_unless_it_was_declared_new():
    def score_of_old_words(*declarations):
        model = Classifier()
        model.learn([Document(id=f"a{n}", text=f"minutes of meeting {n}", labels=[]) for n in range(3)])
        model.learn([Document(id=f"b{n}", text=f"other {n}", labels=[]) for n in range(28)])
        model.learn([Document(text=name, labels=[name]) for name in LABELS])
        model.learn([*declarations, Document(text="minutes of meeting cheap pills", labels=["spam"])])
        return model.scores([Document(text="minutes of meeting")], "sleeping-experts")[0, -1]

    assert score_of_old_words() < score_of_old_words(DeclareLabel("spam")) - 0.1
