"""A published version: the batch experts, and the combiner and thresholds that were fitted for them."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, msgpack
from numpy.typing import NDArray

from expert_pool.errors import ExpertPoolError
from expert_pool.experts.interface import BatchExpert
from expert_pool.experts.registry import EXPERTS
from expert_pool.version_info import VersionInfo


class CombinerFit(Struct, frozen=True):
    weights: dict[str, tuple[float, float]]  # By name: the weight, and its rise with a label's commonness.
    knees: tuple[float, float] = (0, 0)  # The sums at which the slope changes,
    bends: tuple[float, float] = (0, 0)  # and by how much.


class Calibration(Struct, frozen=True):
    """The threshold, and the verdicts on held-out documents, highest first."""

    threshold: float
    labels: np.ndarray
    probabilities: np.ndarray
    right: np.ndarray


class ModelVersion(Struct, frozen=True):
    info: VersionInfo
    labels: np.ndarray  # The number of each fitted column's label, or -1 if it lacked examples.
    log_priors: np.ndarray
    experts: dict[str, Any]  # Each one's state.
    combiner: CombinerFit | None = None  # Both are None where there were too few documents to hold any out.
    calibration: Calibration | None = None
    named: list[int] = []  # The fitted columns' numbers again, with those known only by name. Or else empty.
    asleep: list[str] = []  # Experts that added too little to be worth their time.

    def numbered(self, number: int) -> "ModelVersion":
        return msgspec.structs.replace(self, info=msgspec.structs.replace(self.info, number=number))

    def batch_experts(self) -> list[BatchExpert]:
        kinds = [kind for kind in EXPERTS if issubclass(kind, BatchExpert) and kind.name in self.experts]
        return [
            kind(self.experts[kind.name], self.labels_with_named if kind.knows_names else self.labels)
            for kind in kinds
            if len(self.labels) and kind.name not in self.asleep
        ]

    @property
    def labels_with_named(self) -> NDArray[np.int64]:
        return np.array(self.named, np.int64) if self.named else self.labels

    def to_bytes(self) -> bytes:
        return encode(self)

    @classmethod
    def from_bytes(cls, data: bytes) -> "ModelVersion":
        try:
            version = decode(data, cls)
            return msgspec.structs.replace(version, experts=typed_states(version.experts))
        except msgspec.DecodeError as error:
            raise ExpertPoolError(f"a stored version cannot be read: {error}") from error


def typed_states(states: dict[str, Any]) -> dict[str, Any]:
    """Experts' states as they were before they were stored. Those of unknown experts are left out."""
    return {
        kind.name: msgspec.convert(states[kind.name], kind.state_type, dec_hook=_unpack_array)
        for kind in EXPERTS
        if kind.name in states
    }


def encode(value: Any) -> bytes:
    return msgpack.encode(value, enc_hook=lambda array: (array.dtype.str, array.shape, array.tobytes()))


def decode(data: bytes, kind: Any) -> Any:
    return msgpack.decode(data, type=kind, dec_hook=_unpack_array)


def _unpack_array(_: type, packed: Any) -> NDArray[Any]:
    dtype, shape, data = packed
    return np.frombuffer(data, dtype).reshape(shape).copy()  # Kernels are compiled for writable arrays.
