"""How far the published version is still believed, learned from the labels that arrive after it."""

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from expert_pool.version import Version

RULE_BETA = 0.8
# Evidence is in nats: the version's loss on a label beyond the pool's, since it last did as well.
_DOUBT_BEGINS, _DOUBT_IS_FULL, _MOST_EVIDENCE = 8.0, 16.0, 32.0
_MOST_EVIDENCE_PER_DOCUMENT = 3.0  # So that a few odd labels cannot turn the model.


class TrustState(Struct, array_like=True):
    evidence: bytes
    rule_weights: bytes
    trained_at: float  # Of the version that the rules belong to.


class Trust:
    def __init__(self) -> None:
        self.rule_weights = np.zeros(0, np.float32)
        self._evidence: NDArray[np.float32] = np.zeros(0, np.float32)
        self._confidences = np.zeros(0, np.float32)
        self._stored = TrustState(b"", b"", 0.0)
        self._trained_at = 0.0
        self._judged_at = 0.0  # The `trained_at` of the version that the evidence is against.

    def use(self, version: Version | None) -> None:
        """A follower may hear of a version's weights before it has the version, or after."""
        self._confidences = version.learned.rule_confidences if version else np.zeros(0, np.float32)
        self.rule_weights = self._confidences.copy()
        if version and version.info.trained_at == self._stored.trained_at and self._stored.rule_weights:
            self.rule_weights[:] = np.frombuffer(self._stored.rule_weights, "<f4", len(self._confidences))
        if version:
            self._trained_at = version.info.trained_at

    @property
    def _standing_evidence(self) -> NDArray[np.float32]:
        """Where only errors are reported, no label could ever clear a version, so a new one gets a chance.

        Derived, so that a follower which saw each version come agrees with a copy that was loaded afresh.
        """
        return self._evidence if self._judged_at == self._trained_at else self._evidence * np.float32(0.5)

    def handed_over(self, numbers: NDArray[np.int64]) -> NDArray[np.float32]:
        """For each label, from 0 while the version is believed to 1 when only the pool is."""
        if (missing := numbers.max(initial=-1) + 1 - len(self._evidence)) > 0:
            self._evidence = np.append(self._evidence, np.zeros(missing, np.float32))
        return ((self._standing_evidence[numbers] - _DOUBT_BEGINS) / (_DOUBT_IS_FULL - _DOUBT_BEGINS)).clip(
            0, 1
        )

    def weigh_losses(self, numbers: NDArray[np.int64], excess_losses: NDArray[np.float32]) -> None:
        """A cumulative sum test for each label, over `excess_losses[document, column]`."""
        self._evidence, self._judged_at = self._standing_evidence, self._trained_at
        evidence = self._evidence[numbers]
        for excess in excess_losses.clip(-_MOST_EVIDENCE_PER_DOCUMENT, _MOST_EVIDENCE_PER_DOCUMENT):
            evidence = np.minimum(np.maximum(evidence + excess, 0), _MOST_EVIDENCE)
        self._evidence[numbers] = evidence

    def weigh_rules(self, rules: NDArray[np.int64], truths: NDArray[np.int8]) -> None:
        """A rule that fires is an expert that wakes: of its yes and no weights, the wrong one shrinks.

        The yes share is kept. It never passes the rule's confidence, which the combiner was fitted to.
        """
        for rule, truth in zip(rules.tolist(), truths.tolist(), strict=True):
            yes = self.rule_weights[rule] * (RULE_BETA if truth < 0 else 1)
            no = (1 - self.rule_weights[rule]) * (RULE_BETA if truth > 0 else 1)
            self.rule_weights[rule] = min(max(yes / (yes + no), 1e-3), self._confidences[rule])

    def state(self) -> TrustState:
        # Until a restored model is given its version, the stored weights are the only ones.
        weights = self.rule_weights.astype("<f4").tobytes() or self._stored.rule_weights
        return TrustState(self._standing_evidence.astype("<f4").tobytes(), weights, self._trained_at)

    def restore_state(self, state: TrustState, version: Version | None) -> None:
        self._evidence = np.frombuffer(state.evidence, "<f4").copy()
        self._stored = state
        self._trained_at = self._judged_at = state.trained_at
        self.use(version)
