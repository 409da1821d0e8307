"""The guarantees, checked against a model that learns the same topic with nothing going wrong."""

import json
from contextlib import closing

import pytest

from expert_pool import Classifier, Decision, Document, Outcome
from expert_pool.errors import InvalidRecordError
from expert_pool.storage import layout
from expert_pool.storage.follower import Follower
from expert_pool.storage.snapshot import read_whole
from producers.wire import Decoder
from tests.faults.traffic import POISON
from tests.waiting import eventually
from worker.positions import distance


class BrokenGuarantee(AssertionError):
    pass


def require(holds, message):
    if not holds:
        raise BrokenGuarantee(message)


class Audit:
    def __init__(self, connections, settings):
        self.undisturbed = Classifier(settings)
        self.predictions = {}
        self._store, self._topics, self._names = connections.store, connections.topics, connections.names
        self._places = {}  # Of each topic, how far it has been read: positions and epochs.
        self._learned_ids = set()
        self._poison, self._dead_letters = set(), set()

    def check_labels(self, sent_ids):
        """Call it once the learner has stored all that was sent."""
        records = []
        for message in self._new_messages(self._names.labeled):
            try:
                records.append(Decoder().decode(message.value))
            except InvalidRecordError:
                assert message.value in POISON
        for record, outcome in zip(records, self.undisturbed.learn(records), strict=True):
            if outcome == Outcome.LEARNED:
                self._learned_ids.add(record.id)
        require(self._learned_ids == set(sent_ids), "the topic lacks labels that it acknowledged")

        try:
            stored = eventually(lambda: read_whole(self._store, layout.TABLES)).to_model(Decision())
        except layout.DamagedModelError as error:
            raise BrokenGuarantee(str(error)) from error
        # A record that is read twice counts as a duplicate or a correction, even where the pool is spared.
        found, expected = dict(stored.outcomes), dict(self.undisturbed.outcomes)
        require(found == expected, f"records were not learned exactly once: {found}, not {expected}")
        require(stored.label_counts == self.undisturbed.label_counts, "the counts of labels differ")
        require(stored.pool.digest() == self.undisturbed.pool.digest(), "the pool's digest differs")

    def check_answers(self, sent_ids):
        """Call it once the classifiers have committed all that was sent."""
        self.read_predictions()
        unanswered = set(sent_ids) - self.predictions.keys()
        require(not unanswered, f"{len(unanswered)} documents have no prediction: {sorted(unanswered)[:5]}")
        self._new_messages(self._names.unlabeled)
        for message in self._new_messages(self._names.dead_letters):
            letter = json.loads(message.value)
            self._dead_letters.add((letter["topic"], letter["partition"], letter["offset"]))
        require(self._dead_letters == self._poison, "the dead letters are not those of the poison")

    def classifiers_agree_with_store(self, probes: list[Document]):
        """Whether the stream's predictions are those of the stored model, freshly loaded."""
        eventually(lambda: {probe.id for probe in probes} <= self.read_predictions().keys(), "predictions")
        expected = Follower(self._store, Decision()).model.classify(probes)
        return all(self.predictions[each.id] == pytest.approx(each.scores, abs=1e-5) for each in expected)

    def read_predictions(self):
        for message in self._new_messages(self._names.predictions):
            prediction = json.loads(message.value)
            self.predictions[prediction["id"]] = prediction["scores"]
        return self.predictions

    def _new_messages(self, topic):
        ends, messages = eventually(lambda: self._topics.ends(topic)), []
        with closing(self._topics.read(topic, *self._places.get(topic, ({}, {})))) as reader:

            def has_all():
                while polled := reader.poll(5000, 0.01):
                    messages.extend(polled)
                return not distance(reader.positions(), ends)

            eventually(has_all, f"the end of {topic}")
            self._places[topic] = reader.positions(), reader.epochs()
        self._poison |= {(topic, m.partition, m.offset) for m in messages if m.value in POISON}
        return messages
