"""All that a model stores follows from the order of its records, and the versions published."""

import random

import pytest
from msgspec.structs import replace

from expert_pool import (
    Classifier,
    DeclareLabel,
    DefineLabel,
    Document,
    Forget,
    MergeLabel,
    ModelSettings,
    RetireLabel,
    Undo,
)
from expert_pool.training import train
from tests.stories import at_random, stories

SMALL = ModelSettings(window_documents=1500, pool_megabytes=2)


def awkward():
    """Runs, noise, new labels, near copies that disagree, relabelling, and instructions."""
    chance = random.Random(0)
    plain = sorted(stories(600, 100), key=lambda story: story.labels) + at_random(stories(1800, 700))
    records = []
    for number, story in enumerate(plain):
        records.append(story)
        if number % 6 == 0:
            records.append(
                replace(story, id=f"copy-{number}", labels=[chance.choice(["oil", f"t{number // 40}"])])
            )
        if number % 13 == 0:
            records.append(Document(id=chance.choice(plain[: number + 1]).id, add_labels=["sport"]))
    records[900:900] = [
        DeclareLabel("late"),
        DeclareLabel("brief"),
        RetireLabel("brief"),
        Forget(id="story-150"),
    ]
    records[1500:1500] = [DefineLabel("grain", "g", ["trade"]), MergeLabel("t3", "g"), MergeLabel("t4", "t5")]
    records[2600:2600] = [RetireLabel(f"t{number}") for number in range(45)]
    records[2800:2800], teachers = [Undo("ann")], [None] * 8 + ["ann", "bob"]
    return [
        replace(one, labeled_at=1.0, teacher=chance.choice(teachers)) if isinstance(one, Document) else one
        for one in records[:3000]
    ]


def stored(model):
    return (
        model.state(),
        model.pool.digest(),
        {name: list(table.items()) for name, table in model.tables.items()},
    )


@pytest.mark.parametrize("has_version", [False, True])
def test_the_same_records_in_any_batches_store_the_same_model(has_version):
    def begun():
        model = Classifier(SMALL)
        model.learn([replace(story, labeled_at=1.0) for story in stories(100)])
        return model

    version, records, found = train(begun()) if has_version else None, awkward(), []
    for size in (1, 64, 65, 3000):
        model = begun()
        model.use(version)
        outcomes = [one for at in range(0, 3000, size) for one in model.learn(records[at : at + size])]
        found.append((outcomes, *stored(model)))
    assert len(records) == 3000
    assert found[0] == found[1] == found[2] == found[3]
    assert (len(model.tables["corrections"]), model.pool.generation) == (1000, 1)
    assert model.ensemble.shrinkage.any() == has_version
