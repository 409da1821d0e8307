"""The model: what the library's users hold, and what every role of the worker runs."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from expert_pool.errors import ExpertPoolError
from expert_pool.memory.memory import Admission, Memory, MemoryState
from expert_pool.memory.tracked import TrackedTable
from expert_pool.pool.policy import policy_for
from expert_pool.pool.pool import Lesson, Pool, PoolState
from expert_pool.predictions import Evidence, Prediction
from expert_pool.records import (
    AnyInstruction,
    DeclareLabel,
    Document,
    Forget,
    Outcome,
    Rebuild,
    Record,
    RenameLabel,
    check_classifiable,
    check_learnable,
    checked,
)
from expert_pool.ripper.rules import Rule
from expert_pool.settings import FIXED_SETTINGS, Decision, InvalidSettingError, Learner, ModelSettings
from expert_pool.text.batch import Phraser
from expert_pool.verdict.combiner import sigmoid
from expert_pool.verdict.explanations import top_phrases
from expert_pool.verdict.judge import Judge
from expert_pool.verdict.precedents import Precedents
from expert_pool.verdict.predicting import predict
from expert_pool.verdict.review import Reviewer
from expert_pool.verdict.trust import Trust, TrustState
from expert_pool.version import Version
from expert_pool.version_info import VersionInfo

WARM_DOCUMENTS = 10
_MOST_PENDING = 2048  # Lessons gathered for the pool before it is handed them.
_EXAMPLES_FOR_PHRASES = 2000


class _State(Struct):
    settings: ModelSettings
    memory: MemoryState
    pool: PoolState
    trust: TrustState
    outcomes: dict[str, int]


class Classifier:
    """Learns from each labelled document at once, and better after `retrain`. Not for two threads at once.

    >>> model = Classifier()
    >>> _ = model.learn([Document(title="Wheat exports rise", labels=["grain"])])
    >>> model.classify([Document(title="Wheat exports rise")])[0].labels
    ['grain']
    """

    def __init__(self, settings: ModelSettings | None = None, decision: Decision | None = None) -> None:
        settings = settings or ModelSettings()
        self.decision = decision or Decision()
        self.pool = Pool(settings)
        self.version: Version | None = None
        self.outcomes: dict[str, int] = Counter()
        self._memory = Memory(settings)
        self._phraser = Phraser(settings)
        self._precedents, self._trust, self._reviewer = Precedents(), Trust(), Reviewer()
        self._cached_judge: tuple[int, Judge] | None = None
        self.tables: dict[str, TrackedTable[Any]] = {
            "window": self._memory.window,
            "ledger": self._memory.ledger,
            "precedents": self._precedents,
        }

    # Learning.

    def learn(self, records: Iterable[Record]) -> list[Outcome]:
        """Apply labelled documents and instructions in order. If one is invalid, none is applied."""
        records = checked(records, check_learnable)
        memory, now = self._memory, time.time()
        rehearsal = None if self.settings.preset == "paper" else memory.state.rehearsal
        outcomes: list[Outcome] = []
        admissions: list[Admission] = []
        lessons: list[Lesson] = []
        for record in records:
            if not isinstance(record, Document) or len(lessons) >= _MOST_PENDING:
                self._teach(admissions, lessons)
                admissions, lessons = [], []
            result = memory.admit(record, now) if isinstance(record, Document) else self._obey(record)
            if not isinstance(result, Admission):
                outcomes.append(result)
                continue
            outcomes.append(result.outcome)
            admissions.append(result)
            label_count = len(memory.state.taxonomy.names)
            lessons.append((result.example, label_count, result.earlier is None))
            if rehearsal:
                for example in rehearsal.after(result.identity, result.example, memory.window, label_count):
                    lessons.append((example, label_count, False))
        self._teach(admissions, lessons)
        for outcome, count in Counter(outcomes).items():
            self.outcomes[outcome.value] += count
        return outcomes

    def retrain(self) -> VersionInfo:
        """Train RIPPER, Rocchio and the combiner, and use them unless clearly worse than the last."""
        version = self.train().numbered(self.version.info.number + 1 if self.version else 1)
        if not (version.info.comparison and version.info.comparison.clearly_worse):
            self.use(version)
        return version.info

    def train(self, without: Sequence[str] = ()) -> Version:
        """A version from the window. Changes nothing, and needs no pool."""
        from expert_pool.training.trainer import Trainer  # Those who only classify need not load it.

        return Trainer(self._memory, self.version, without).train()

    def use(self, version: Version | None) -> None:
        self.version, self._cached_judge = version, None
        self._trust.use(version)

    def _teach(self, admissions: Sequence[Admission], lessons: Sequence[Lesson]) -> None:
        for since in self._memory.state.taxonomy.since[self.pool.label_count :]:
            self.pool.add_label(since)
        self._reviewer.review(self._judge, self.decision, self._phraser, admissions)
        self.pool.learn(self._phraser, lessons)

    def _obey(self, instruction: AnyInstruction) -> Outcome:
        memory = self._memory
        if isinstance(instruction, Forget):
            forgotten = memory.forget(instruction)
            for identity in forgotten:
                self._precedents.discard(identity)
            return Outcome.FORGOTTEN if forgotten else Outcome.UNKNOWN_ID
        if isinstance(instruction, Rebuild):
            self.pool.clear()
            self.pool.replay(self._phraser, memory.shuffled_examples())
            return Outcome.APPLIED
        if isinstance(instruction, RenameLabel):
            return memory.state.taxonomy.rename(instruction.label, instruction.to)
        if isinstance(instruction, DeclareLabel):
            return memory.declare(instruction.label)
        return memory.state.taxonomy.retire(instruction.label)

    # Classifying.

    def classify(
        self,
        documents: Iterable[Document],
        *,
        learner: Learner = "combined",
        all_scores: bool = False,
        explain: bool = False,
    ) -> list[Prediction]:
        documents, judge, warming_up = checked(documents, check_classifiable), self._judge, self.warming_up
        predictions: list[Prediction] = []
        for part, batch in self._phraser.batches(documents):
            predictions += predict(
                judge, self.decision, documents[part], batch, learner, all_scores, explain, warming_up
            )
        return predictions

    def scores(self, documents: Iterable[Document], learner: Learner = "combined") -> NDArray[np.float32]:
        """Every probability, as `[document, label]` in the order of `labels`."""
        documents, judge = checked(documents, check_classifiable), self._judge
        scores = np.empty((len(documents), len(judge.numbers)), np.float32)
        for part, batch in self._phraser.batches(documents):
            scores[part] = sigmoid(judge.log_odds(judge.hear(batch), learner))
        return scores

    def thresholds(self, learner: Learner = "combined") -> NDArray[np.float32]:
        """The score above which each label is given."""
        return sigmoid(self._judge.cuts(self.decision, learner)).astype(np.float32)

    @property
    def _judge(self) -> Judge:
        taxonomy = self._memory.state.taxonomy
        if not self._cached_judge or self._cached_judge[0] != taxonomy.edits:
            self._cached_judge = (
                taxonomy.edits,
                Judge(taxonomy, self.pool, self.version, self._trust, self._precedents),
            )
        return self._cached_judge[1]

    # What has been learned.

    @property
    def settings(self) -> ModelSettings:
        return self._memory.settings

    @property
    def labels(self) -> list[str]:
        return [name for name in self._memory.state.taxonomy.names if name is not None]

    @property
    def label_counts(self) -> dict[str, int]:
        taxonomy = self._memory.state.taxonomy
        return {
            name: count
            for name, count in zip(taxonomy.names, taxonomy.counts, strict=True)
            if name is not None
        }

    @property
    def documents_learned(self) -> int:
        """Distinct documents, less those forgotten."""
        return self._memory.state.documents

    @property
    def revision(self) -> int:
        """Rises with each change that a retrain would see."""
        return self._memory.state.revision

    @property
    def warming_up(self) -> str | None:
        """What the model still lacks, if anything."""
        documents, taxonomy = self.documents_learned, self._memory.state.taxonomy
        if not documents:
            return "no labelled documents yet"
        if not any(
            name and 0 < count < documents
            for name, count in zip(taxonomy.names, taxonomy.counts, strict=True)
        ):
            everywhere = [name for name, count in self.label_counts.items() if count]
            return (
                f"no examples without the label {everywhere[0]!r} yet"
                if everywhere
                else "no examples with a label yet"
            )
        return f"only {documents} labelled documents so far" if documents < WARM_DOCUMENTS else None

    def top_phrases(self, label: str, limit: int = 20) -> list[Evidence]:
        """The phrases that most favour a label, among those of its recent examples."""
        if (number := self._memory.state.taxonomy.number(label)) is None:
            raise ExpertPoolError(f"the model has no label {label!r}")
        examples = (
            example for example in reversed(self._memory.window.entries.values()) if number in example.labels
        )
        return top_phrases(
            self.pool, self._phraser, list(islice(examples, _EXAMPLES_FOR_PHRASES)), number, limit
        )

    def rules(self) -> dict[str, list[Rule]]:
        by_number: dict[int, list[Rule]] = {}
        if self.version:
            for number, rule in zip(
                self.version.learned.rule_labels.tolist(), self.version.learned.rules, strict=True
            ):
                by_number.setdefault(number, []).append(rule)
        names = self._memory.state.taxonomy.names
        return {name: by_number.get(number, []) for number, name in enumerate(names) if name is not None}

    def take_quality(self) -> NDArray[np.int64]:
        """Counts since the last call: `[(new, corrected), learner, label, (right, false alarm, missed)]`."""
        return self._reviewer.take_quality(self._judge)

    # Storing. The pool and the tables are stored by their own methods, and `state` holds the rest.

    def configure(self, settings: ModelSettings) -> None:
        for name in FIXED_SETTINGS if self.pool.phrase_count else ():
            if (stored := getattr(self.settings, name)) != (wanted := getattr(settings, name)):
                raise InvalidSettingError(
                    f"this model was learned with {name} {stored!r}, which cannot become {wanted!r}: "
                    "leave the setting out, or start another model"
                )
        self._set(settings)

    def save(self, path: str | Path) -> None:
        """Write the whole model as one file, which `load` and the `import` command read."""
        from expert_pool.storage.archive import save_model  # Storage is built on this module.

        save_model(self, Path(path))

    @staticmethod
    def load(path: str | Path, decision: Decision | None = None) -> "Classifier":
        """Read a file that `save` or the `export` command wrote."""
        from expert_pool.storage.archive import load_model

        return load_model(Path(path), decision or Decision())

    def track_changes(self) -> None:
        self.pool.track_changes()
        for table in self.tables.values():
            table.track_changes()

    def state(self) -> bytes:
        return msgpack.encode(
            _State(
                self.settings, self._memory.state, self.pool.state(), self._trust.state(), dict(self.outcomes)
            )
        )

    def restore_state(self, data: bytes) -> None:
        state = msgpack.decode(data, type=_State)
        self._set(state.settings)
        old, self._memory.state = self._memory.state.taxonomy, state.memory
        self.outcomes = Counter(state.outcomes)
        self.pool.restore_state(state.pool)
        self._trust.restore_state(state.trust, self.version)
        if self._cached_judge and (old.names, old.since) == (
            state.memory.taxonomy.names,
            state.memory.taxonomy.since,
        ):
            self._judge.reweigh()
        else:
            self._cached_judge = None

    @classmethod
    def from_state(cls, data: bytes, decision: Decision | None = None) -> "Classifier":
        model = cls(decision=decision)
        model.restore_state(data)
        return model

    def _set(self, settings: ModelSettings) -> None:
        if settings != self.settings:
            self._memory.settings, self._phraser, self.pool.policy = (
                settings,
                Phraser(settings),
                policy_for(settings),
            )
