"""A published version: rules, prototypes, and the combiner and thresholds that were fitted for them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from expert_pool.errors import ExpertPoolError
from expert_pool.matching import TERM_SLOT, Matcher, index_terms, match
from expert_pool.pool.table import LANES
from expert_pool.ripper.rules import Rule
from expert_pool.text.batch import Batch
from expert_pool.version_info import VersionInfo


class Learned(Struct, frozen=True):
    """What the batch learners found. Arrays are by term, by label number or by rule."""

    term_keys: np.ndarray
    term_rows: np.ndarray
    term_tests: np.ndarray
    cells: np.ndarray
    trained: np.ndarray  # Whether a label had both positives and negatives.
    log_priors: np.ndarray
    biases: np.ndarray
    rocchio_thresholds: np.ndarray
    rule_starts: np.ndarray
    rule_tests: np.ndarray
    rule_labels: np.ndarray
    rule_confidences: np.ndarray
    rules: list[Rule]  # In words.


class Calibration(Struct, frozen=True):
    """The combiner, and its verdicts on held-out documents, highest first."""

    coefficients: np.ndarray
    threshold: float
    labels: np.ndarray
    probabilities: np.ndarray
    right: np.ndarray


@dataclass(frozen=True)
class Version:
    info: VersionInfo
    learned: Learned
    calibration: Calibration

    def numbered(self, number: int) -> "Version":
        return replace(self, info=msgspec.structs.replace(self.info, number=number))

    def to_bytes(self) -> bytes:
        return msgpack.encode((self.info, self.learned, self.calibration), enc_hook=_pack_array)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Version":
        try:
            return cls(
                *msgpack.decode(data, type=tuple[VersionInfo, Learned, Calibration], dec_hook=_unpack_array)
            )
        except msgspec.DecodeError as error:
            raise ExpertPoolError(f"a stored version cannot be read: {error}") from error

    @cached_property
    def matcher(self) -> Matcher:
        learned = self.learned
        slots = np.zeros(2 << len(learned.term_keys).bit_length(), TERM_SLOT)
        index_terms(learned.term_keys, learned.term_rows, learned.term_tests, slots)
        starts, tests = learned.rule_starts, learned.rule_tests
        first_tests = np.append(tests, 0)[starts[:-1]].clip(0) * (
            np.diff(starts) > 0
        )  # Present terms come first.
        order = first_tests.argsort(kind="stable")
        runs = first_tests[order].searchsorted(np.arange(len(tests) + 2))
        return Matcher(slots, learned.cells, learned.biases, starts, tests, learned.rule_labels, runs, order)

    def matches(
        self, batch: Batch, label_count: int, rule_weights: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The totals as `[document, label, lane]`, and which rules fired, as `[document, rule]`."""
        documents, learned = len(batch.starts) - 1, self.learned
        matches = np.zeros((documents, max(label_count, len(learned.biases)), LANES), np.float32)
        fired = np.zeros((documents, len(rule_weights)), np.bool_)
        scratch = np.zeros((4, max(batch.longest, len(learned.rule_tests)) + 2), np.int64)
        match(self.matcher, rule_weights, batch.starts, batch.phrases, scratch, matches, fired)
        return matches, fired


def _pack_array(array: NDArray[Any]) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _unpack_array(_: type, packed: Any) -> NDArray[Any]:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()  # Kernels are compiled for writable arrays.
