import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from expert_pool import Classifier, DeclareLabel, Document, ModelSettings
from expert_pool.examples.taxonomy import Label, Labels
from expert_pool.experts.interface import Lessons
from expert_pool.experts.phrases import update
from expert_pool.experts.phrases.expert import SleepingExperts
from expert_pool.experts.phrases.table import CELLS, LEVEL_COUNTS
from expert_pool.experts.phrases.voting import LINEAR_START
from expert_pool.features.featurizer import Featurizer
from expert_pool.features.phrases import EXPERT, TERM
from expert_pool.presets import Policy

POLICY = Policy()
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


class SparseDefault:
    """The whole of the default's update, in dictionaries. A cell is [yes, no, linear]."""

    def __init__(self):
        self.cells, self.levels, self.positives, self.skipped, self.lessons = {}, Counter(), Counter(), {}, 0

    def learn(self, phrases, truth, is_new):
        """Returns each label's two signals, from just before."""
        experts = {key: roles for key, roles in phrases if roles & EXPERT}
        ready = [
            key for key, roles in experts.items() if roles & TERM or self.levels[key] >= POLICY.waking_level
        ]
        signals = [self.update(ready, label, sign) for label, sign in enumerate(truth)]
        self.lessons += is_new
        self.positives.update(label for label, sign in enumerate(truth) if sign > 0 and is_new)
        for key in experts:  # Morris's counting, with the key and the lesson as its dice.
            level, dice = self.levels[key], mixed((key + self.lessons) % 2**64) // 2**11 / 2**53
            self.levels[key] += not level or (
                is_new and dice < 1 / (LEVEL_COUNTS[level + 1] - LEVEL_COUNTS[level])
            )
        return signals

    def update(self, ready, label, sign):
        yes, no, linear = np.sum([self.cells.get((key, label), [0, 0, 0]) for key in ready], 0)
        log_odds, linear = math.log((yes + POLICY.prior_yes) / (no + POLICY.prior_no)), linear + LINEAR_START
        if sign and (sign * log_odds <= POLICY.margin or sign * linear < POLICY.linear_margin):
            for key in ready:
                documents = LEVEL_COUNTS[self.levels[key]]
                if self.skipped.get(label):
                    documents *= max(self.lessons - self.skipped[label], documents) / self.lessons
                commoner = documents / (self.positives[label] + 1)
                if commoner <= (POLICY.commoner_in_positive if sign > 0 else POLICY.commoner_in_negative):
                    self.cells.setdefault((key, label), [1 / (1 + update.DOUBT * commoner), 1, 0])
            awake = {key: self.cells[key, label] for key in ready if (key, label) in self.cells}
            before = sum(cell[0] + cell[1] for cell in awake.values())
            for cell in awake.values():
                cell[sign > 0] *= POLICY.beta ** (2 / (1 + math.exp(sign * log_odds)))
            after = sum(cell[0] + cell[1] for cell in awake.values())
            step = sign * min(max(1 - sign * linear, 0), update.MOST_LINEAR_STEP)
            plasticity = {key: (1 + LEVEL_COUNTS[self.levels[key]] / 10) ** -0.75 for key in awake}
            for key, cell in awake.items():
                cell[:2] = (max(weight * before / after, update.MIN_WEIGHT) for weight in cell[:2])
                cell[2] += step * plasticity[key] / sum(plasticity.values())
        return log_odds, linear


def mixed(value):
    value = (value ^ value >> 32) * 0xD6E8FEB86659FD93 % 2**64
    return value ^ value >> 29 | 1


def expert_with(labels, settings):
    expert = SleepingExperts(settings, {})
    expert.use_labels(Labels(dict(enumerate(labels))))
    return expert


def teach(expert, texts, truth, is_new):
    features = Featurizer(expert.settings).batch([Document(text=text) for text in texts])
    signals = np.empty((3, *np.shape(truth)), np.float32)
    expert.learn(Lessons([], features, np.array(truth, np.int8), np.array(is_new)), signals)
    return features, signals


@pytest.mark.parametrize("seed", range(4))
def test_the_default_agrees_with_its_plain_twin(seed):
    """With pairs that wait to wake, rough counts, replays, labels not judged, and one declared half-way."""
    chance, twin, labels = random.Random(seed), SparseDefault(), [Label("x"), Label("y")]
    expert = expert_with(labels, ModelSettings())
    for half in range(2):
        texts = [
            " ".join(f"w{int(chance.paretovariate(0.5))}" for _ in range(chance.choice([3, 40])))
            for _ in range(60)
        ]
        truth = [chance.choices([1, 0, -1], [1, 1, 6], k=len(labels)) for _ in texts]
        is_new = [chance.random() < 0.8 for _ in texts]
        features, signals = teach(expert, texts, truth, is_new)
        for document in range(len(texts)):
            phrases = features.phrases[features.places_of(document)][["key", "roles"]].tolist()
            expected = twin.learn(phrases, truth[document], is_new[document])
            assert pytest.approx(np.array(expected), abs=1e-3) == signals[:2, document].T
        if not half:
            labels.append(Label("z", since=1))
            twin.skipped[2] = twin.lessons
            expert.use_labels(Labels(dict(enumerate(labels))))
    assert max(twin.levels.values()) > 12
    assert expert.pool.table.counts[CELLS] == len(twin.cells)
    for (key, label), cell in twin.cells.items():
        assert expert.cells(np.array([key], np.uint64), label)[0].item()[2:] == pytest.approx(cell, abs=1e-3)


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_after_a_million_updates_weights_are_finite_and_a_label_can_turn(preset):
    expert, chance = expert_with([Label("x")], ModelSettings.of_preset(preset)), random.Random(0)
    expert.policy = expert.policy._replace(linear_margin=math.inf)  # So that the default skips none.
    sure = "wheat harvest silo barley acreage tonnes"
    texts = [sure] * 500 + [f"wheat {chance.choice('kmnpq')}x" for _ in range(500)]
    truth = np.array([[1]] * 500 + [[chance.choice([1, -1])] for _ in range(500)], np.int8)
    features, signals = teach(expert, texts, truth, [True] * 1000)
    for _ in range(1000):
        expert.learn(Lessons([], features, truth, np.ones(1000, np.bool_)), signals)
    cells = expert.cells(features.phrases["key"], 0)
    assert np.isfinite(cells[["yes", "no", "linear"]].tolist()).all()
    assert min(cells["yes"].min(), cells["no"].min()) > 0

    log_odds = teach(expert, [sure] * 31, [[-1]] * 31, [True] * 31)[1][0, :, 0]
    assert log_odds[0] > 0 > log_odds[-1]


def test_documents_from_before_a_label_count_against_it_unless_it_was_declared_new():
    def score_of_old_words(*declarations):
        model = Classifier()
        model.learn([Document(id=f"a{n}", text=f"minutes of meeting {n}", labels=[]) for n in range(3)])
        model.learn([Document(id=f"b{n}", text=f"other {n}", labels=[]) for n in range(28)])
        model.learn([Document(text=name, labels=[name]) for name in LABELS])
        model.learn([*declarations, Document(text="minutes of meeting cheap pills", labels=["spam"])])
        return model.scores([Document(text="minutes of meeting")], "sleeping-experts")[0, -1]

    assert score_of_old_words() < score_of_old_words(DeclareLabel("spam")) - 0.1
