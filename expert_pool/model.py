"""A model's state, and the two things that every role does with it: learn and classify."""

import time
from collections.abc import Iterable
from itertools import chain
from typing import Any, cast

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from expert_pool import records as kinds
from expert_pool.ensemble.combiner import sigmoid
from expert_pool.ensemble.ensemble import Ensemble
from expert_pool.ensemble.predicting import predict
from expert_pool.ensemble.quality import QualityCounts
from expert_pool.ensemble.version import ModelVersion, decode, encode, typed_states
from expert_pool.errors import ExpertPoolError
from expert_pool.examples.editing import LabelEditor
from expert_pool.examples.store import Examples, ExamplesState, Lesson
from expert_pool.examples.taxonomy import Label
from expert_pool.examples.teachers import Teacher, teachers_of
from expert_pool.examples.tracked import TrackedTable
from expert_pool.experts.interface import BatchExpert, Floats
from expert_pool.experts.online import learn_merged, lesson_batches, new_online_experts, relearn
from expert_pool.experts.phrases.expert import SleepingExperts
from expert_pool.experts.ripper.expert import Ripper
from expert_pool.experts.ripper.rules import Rule
from expert_pool.experts.teachers.expert import Teachers
from expert_pool.features.featurizer import Featurizer
from expert_pool.predictions import Evidence, Prediction
from expert_pool.presets import PRESETS
from expert_pool.records import Document, Outcome, Record, check_classifiable, check_learnable, checked
from expert_pool.settings import FIXED_SETTINGS, Decision, InvalidSettingError, LearnerName, ModelSettings

WARM_DOCUMENTS, WARM_EXAMPLES_OF_A_KIND = 10, 20
_MOST_PENDING = 2048  # Lessons gathered before the experts are handed them.
_EXAMPLES_FOR_PHRASES = _REPLAYED_AFTER_UNDO = 2000


class State(Struct):
    """All but the pool's phrases and the tables, which are stored a few changes at a time."""

    settings: ModelSettings
    examples: ExamplesState
    experts: dict[str, Any]
    shrinkage: tuple[float, np.ndarray]  # With the `trained_at` of the version that it was learned for.
    outcomes: dict[str, int]


class Model:
    """Not for two threads at once."""

    def __init__(self, settings: ModelSettings | None = None, decision: Decision | None = None) -> None:
        settings = settings or ModelSettings()
        self.decision = decision or Decision()
        self.examples = Examples(settings)
        self.version: ModelVersion | None = None
        self.outcomes: dict[str, int] = {}
        self._editor = LabelEditor(self.examples)
        self._online = new_online_experts(settings)
        self._fitted: list[BatchExpert] = []
        self.tables: dict[str, TrackedTable[Any]] = dict(self.examples.tables)
        for expert in self._online.values():
            self.tables |= expert.tables
        self._phrases = cast(SleepingExperts, self._online[SleepingExperts.name])
        self.pool = self._phrases.pool
        self._featurizer, self._shrinkage = Featurizer(settings), (0.0, np.zeros(0, np.float32))
        self._quality: QualityCounts | None = None
        self._cached: tuple[int, Ensemble] | None = None

    # Learning.

    def learn(self, records: Iterable[Record]) -> list[Outcome]:
        """Apply labelled documents and instructions in order. If one is invalid, none is applied."""
        examples, now = self.examples, time.time()
        replay = examples.state.replay if PRESETS[self.settings.preset].replays else None
        outcomes: list[Outcome] = []
        lessons: list[Lesson] = []
        has_concepts = bool(examples.concepts)
        for record in checked(records, check_learnable):
            if not isinstance(record, Document):
                self._teach(lessons)
                outcomes.append(self._obey(record))
                has_concepts = bool(examples.concepts)
                continue
            outcome, lesson = examples.admit(self._editor.by_name(record) if has_concepts else record, now)
            outcomes.append(outcome)
            if lesson:
                lessons.append(lesson)
                if replay and (older := replay.after(lesson.example, examples.window)):
                    lessons += [Lesson(example, lesson.label_count) for example in older]
                if len(lessons) >= _MOST_PENDING:
                    self._teach(lessons)
        self._teach(lessons)
        for outcome in dict.fromkeys(outcomes):
            self.outcomes[outcome.value] = self.outcomes.get(outcome, 0) + outcomes.count(outcome)
        return outcomes

    def use(self, version: ModelVersion | None) -> None:
        self.version, self._fitted, self._cached = version, version.batch_experts() if version else [], None
        self._featurizer = Featurizer(self.settings, version.info.ignored_fields if version else ())

    def _teach(self, lessons: list[Lesson]) -> None:
        """Empties the list."""
        if not lessons:
            return
        ensemble = self.ensemble
        for batch in lesson_batches(lessons, ensemble.labels, self._featurizer):
            scored = ensemble.learn(batch)
            if self._quality:
                self._quality.add(ensemble, self.decision, batch, scored)
        lessons.clear()
        if self.version:
            self._shrinkage = self.version.info.trained_at, ensemble.shrinkage

    def _obey(self, instruction: kinds.AnyInstruction) -> Outcome:
        examples = self.examples
        if isinstance(instruction, kinds.Forget):
            forgotten = examples.forget(instruction)
            for expert in self._online.values():
                expert.forget(forgotten, None)
            return Outcome.FORGOTTEN if forgotten else Outcome.UNKNOWN_ID
        if isinstance(instruction, kinds.Undo):
            return self._undo(instruction)
        if isinstance(instruction, kinds.Rebuild):
            relearn(self._online.values(), examples.shuffled(), self.ensemble.labels, self._featurizer)
            return Outcome.APPLIED
        outcome = self._editor.apply(instruction)
        for merge in self._editor.merges:
            ensemble = self.ensemble
            learn_merged(self._online.values(), examples.shuffled(), ensemble.labels, self._featurizer, merge)
            if version := self.version:  # It knows only half of the merged label.
                shrinkage = np.maximum(ensemble.shrinkage, version.labels == merge[1])
                self._shrinkage = version.info.trained_at, shrinkage
                ensemble.shrink(*self._shrinkage)
        return outcome

    def _undo(self, undo: kinds.Undo) -> Outcome:
        if not (undone := self.examples.undo(undo)):
            return Outcome.UNKNOWN_ID
        for expert in self._online.values():
            expert.forget(undone, undo.teacher)
        self._shrinkage, self._cached = (0.0, self._shrinkage[1][:0]), None
        if not self.examples.state.departures:
            return self._obey(kinds.Rebuild())
        # A rebuild would lose what has left the window, so the pool is taught over instead.
        restored = filter(None, map(self.examples.window.get, undone))
        examples = [*self.examples.shuffled()[:_REPLAYED_AFTER_UNDO], *restored]
        self._teach([Lesson(example, len(self.label_counts)) for example in examples])
        return Outcome.APPLIED

    # Classifying.

    def classify(
        self,
        documents: Iterable[Document],
        *,
        learner: LearnerName = "combined",
        all_scores: bool = False,
        explain: bool = False,
        user: str | None = None,
    ) -> list[Prediction]:
        """With a `user`, the labels that they gave as a teacher hold for their senders."""
        documents = checked(documents, check_classifiable)
        ensemble, warming_up = self.ensemble, self.warming_up
        predictions: list[Prediction] = []
        for part, features in self._featurizer.batches(documents, user):
            predictions += predict(
                ensemble, self.decision, documents[part], features, learner, all_scores, explain, warming_up
            )
        return predictions

    def scores(
        self, documents: Iterable[Document], learner: LearnerName = "combined", *, user: str | None = None
    ) -> Floats:
        """Every probability, as `[document, label]` in the order of `labels`."""
        documents, ensemble = checked(documents, check_classifiable), self.ensemble
        scores = np.empty((len(documents), len(ensemble.labels.numbers)), np.float32)
        for part, features in self._featurizer.batches(documents, user):
            scores[part] = sigmoid(ensemble.log_odds_of(learner, ensemble.score(features)))
        return scores

    def thresholds(self, learner: LearnerName = "combined") -> Floats:
        """The score above which each label is given."""
        return sigmoid(self.ensemble.cuts(self.decision, learner)).astype(np.float32)

    @property
    def ensemble(self) -> Ensemble:
        taxonomy = self.examples.state.taxonomy
        if not self._cached or self._cached[0] != taxonomy.edits:
            experts = [*self._online.values(), *self._fitted]
            self._cached = taxonomy.edits, Ensemble(experts, self.examples.labels(), self.version)
            self._cached[1].shrink(*self._shrinkage)
        return self._cached[1]

    # What has been learned.

    @property
    def settings(self) -> ModelSettings:
        return self.examples.settings

    @property
    def labels(self) -> list[str]:
        return list(self.label_counts)

    @property
    def label_counts(self) -> dict[str, int]:
        return {label.name: label.count for label in self.examples.state.taxonomy.labels.values()}

    @property
    def taxonomy(self) -> list[kinds.DefineLabel]:
        """Every label with its code, parents and description. Parents come first."""
        return self._editor.definitions()

    @property
    def documents_learned(self) -> int:
        """Distinct documents, less those forgotten."""
        return self.examples.state.documents

    @property
    def revision(self) -> int:
        """Rises with each change that a retrain would see."""
        return self.examples.state.revision

    @property
    def warming_up(self) -> str | None:
        """What the model still lacks, if anything."""
        documents, labels = self.documents_learned, self.examples.state.taxonomy.labels.values()
        if not documents:
            return "no labelled documents yet"
        for label in labels:
            if 0 < label.count < documents:
                return self._lack_of_examples(label)
        if everywhere := [label.name for label in labels if label.count]:
            return f"no examples without the label {everywhere[0]!r} yet"
        return "no examples with a label yet"

    def _lack_of_examples(self, label: Label) -> str | None:
        """`label` has examples of both kinds."""
        documents, labels = self.documents_learned, self.examples.state.taxonomy.labels.values()
        if documents < WARM_DOCUMENTS:
            return f"only {documents} labelled documents so far"
        if len(labels) == 1:  # It has no rivals to be measured against, and so needs plenty of both kinds.
            count, kind = min((label.count, "with"), (documents - label.count, "without"))
            if count < WARM_EXAMPLES_OF_A_KIND:
                return f"only {count} of {WARM_EXAMPLES_OF_A_KIND} examples {kind} the label {label.name!r}"
        elif documents < 2 * WARM_DOCUMENTS * len(labels):
            # The examples so far show how often the next document will have a little-known label.
            counts = [one.count for one in labels]
            if 2 * sum(count for count in counts if count < WARM_DOCUMENTS) > sum(counts):
                return f"most labels have fewer than {WARM_DOCUMENTS} examples"
        return None

    @property
    def unmet_target(self) -> str | None:
        """Why a target precision of the decision cannot be met, if it cannot."""
        return self.ensemble.unmet_target(self.decision)

    def teachers(self) -> list[Teacher]:
        return teachers_of(
            chain(self.examples.window.entries.values(), self.examples.ledger.entries.values())
        )

    @property
    def dissenters(self) -> dict[str, int]:
        return cast(Teachers, self._online[Teachers.name]).dissenters

    def top_phrases(self, label: str, limit: int = 20) -> list[Evidence]:
        """The phrases that most favour a label, among those of its recent examples."""
        if (number := self.examples.state.taxonomy.numbers.get(label)) is None:
            raise ExpertPoolError(f"the model has no label {label!r}")
        family = self.examples.concepts.descendants(number) | {number}
        examples = [one for one in self.examples.window.entries.values() if not family.isdisjoint(one.yes)]
        column = self.ensemble.labels.columns[number]
        return self._phrases.top_phrases(examples[-_EXAMPLES_FOR_PHRASES:], column, limit)

    def rules(self) -> dict[str, list[Rule]]:
        ripper = next((expert for expert in self.ensemble.experts if isinstance(expert, Ripper)), None)
        return {name: ripper.rules_of(column) if ripper else [] for column, name in enumerate(self.labels)}

    def take_quality(self) -> NDArray[np.int64]:
        """See `QualityCounts.take`. Counting begins with the first call."""
        self._quality = self._quality or QualityCounts(self.ensemble.labels)
        return self._quality.take(self.ensemble.labels)

    # Storing.

    def configure(self, settings: ModelSettings) -> None:
        for name in FIXED_SETTINGS if self.pool.phrase_count else ():
            if (stored := getattr(self.settings, name)) != (wanted := getattr(settings, name)):
                raise InvalidSettingError(
                    f"this model was learned with {name} {stored!r}, which cannot become {wanted!r}: "
                    "leave the setting out, or start another model"
                )
        self._set(settings)
        self.pool.make_room(0, 0, self._phrases.policy.bound_bytes)

    def track_changes(self) -> None:
        self.pool.track_changes()
        for table in self.tables.values():
            table.track_changes()

    def state(self) -> bytes:
        experts = {name: expert.state() for name, expert in self._online.items()}
        return encode(State(self.settings, self.examples.state, experts, self._shrinkage, self.outcomes))

    def restore_state(self, data: bytes) -> None:
        """Into a new model, or a later state of the same one."""
        state: State = decode(data, State)
        self._set(state.settings)
        self.examples.state, self._shrinkage, self.outcomes = state.examples, state.shrinkage, state.outcomes
        for name, own in typed_states(state.experts).items():
            self._online[name].restore(own)
        if self._cached:
            self._cached[1].shrink(*self._shrinkage)

    def _set(self, settings: ModelSettings) -> None:
        if settings != self.settings:
            self.examples.settings = settings
            self.use(self.version)
            for expert in self._online.values():
                expert.configure(settings)
