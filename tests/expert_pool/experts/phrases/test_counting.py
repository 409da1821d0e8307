import math
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from expert_pool import Classifier, Document, ModelSettings
from expert_pool.experts.phrases import counting
from tests.stories import stories

MAIL = [replace(one, labels=["spam"] * (one.labels == ["oil"])) for one in stories(300)]


def evidence(text):
    """The plain twin."""
    kinds = [[one for one in MAIL if bool(one.labels) == kind] for kind in (False, True)]
    good, spam = (Counter(word for one in kind for word in set(one.text.split())) for kind in kinds)
    odds = []
    for word in set(text.split()) & (good + spam).keys():
        rate = spam[word] / len(kinds[1])
        chance = (0.5 + (good + spam)[word] * rate / (rate + good[word] / len(kinds[0]))) / (
            1 + (good + spam)[word]
        )
        odds.append(math.log(chance / (1 - chance)))
    decisive = [one for one in odds if abs(one) > counting.DECISIVE]
    return sum(decisive) / (len(decisive) + counting.DOUBTING_WORDS)


def ceilings(model, texts):
    ensemble = model.ensemble
    signals = ensemble.score(model._featurizer.batch([Document(text=text) for text in texts])).signals
    return signals[[signal.name for signal in ensemble.signals].index("unfamiliar"), :, 0]


def test_the_ceiling_follows_the_counted_evidence():
    model, texts = (
        Classifier(),
        ["crude barrel tanker", "crude barrel wheat", "crude said", "goal", "unknown"],
    )
    model.learn(MAIL)
    expected = model._phrases.state().ceiling.log_odds(np.array(list(map(evidence, texts))))
    assert ceilings(model, texts) == pytest.approx(expected, abs=1e-4)
    assert expected[0] > 3 > expected[-1] > 0


def test_reports_of_misses_raise_the_bar_and_reports_on_everything_lift_it():
    model = Classifier()
    model.learn(MAIL)
    [before] = ceilings(model, ["crude barrel tanker"])
    model.learn([Document(text=f"offer{n} said more", labels=["spam"], correction=True) for n in range(20)])
    assert ceilings(model, ["crude barrel tanker"])[0] < before - 1
    model.learn([replace(one, id=f"again-{one.id}", correction=True) for one in MAIL])
    assert ceilings(model, ["unknown"]) == [np.inf]


@pytest.mark.parametrize("settings", [ModelSettings(), ModelSettings.of_preset("paper")])
def test_there_is_none_among_many_labels_or_in_the_paper(settings):
    model = Classifier(settings)
    model.learn(
        MAIL + [Document(text=name, labels=[name]) for name in "abc"] * (settings.preset == "default")
    )
    assert ceilings(model, ["unknown"]) == [np.inf]


def test_a_lone_label_warms_up_until_it_has_enough_of_both_kinds():
    model, spam, good = Classifier(), MAIL[1::3], MAIL[::3]
    model.learn([*spam, good[0]])
    assert model.warming_up == "only 1 of 20 examples without the label 'spam'"
    model.learn(good[:20])
    assert model.warming_up is None
