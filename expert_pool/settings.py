"""How a model learns, and how its scores become labels."""

import math
from typing import Any, Literal, get_args

from msgspec import Struct

from expert_pool.errors import ExpertPoolError
from expert_pool.presets import PRESETS

LearnerName = Literal["combined", "sleeping-experts", "ripper", "rocchio"]
LEARNERS: tuple[LearnerName, ...] = get_args(LearnerName)
PresetName = Literal["default", "paper"]
TABLE, NO_ENCODER = "wordllama", "none"  # The encoders that need no extra.
MAX_LABELS = 65_535  # A phrase counts its labels in 16 bits.


class InvalidSettingError(ExpertPoolError, ValueError):
    """A setting is out of its range."""


def _require(holds: bool, name: str, expected: str, value: object) -> None:
    if not holds:
        raise InvalidSettingError(f"{name} must be {expected}, not {value!r}")


class ModelSettings(Struct, frozen=True, kw_only=True):
    """Stored with a model. Those in FIXED_SETTINGS cannot change once it has learned."""

    preset: PresetName = "default"
    phrase_words: int = 2
    beta: float = 0.3
    pool_megabytes: int | None = 256
    window_documents: int = 125_000
    window_megabytes: int = 128
    remembered_ids: int = 200_000
    max_labels: int = 10_000
    rocchio_beta: float = 16.0
    rocchio_gamma: float = 48.0
    training_loss_ratio: float = 1.0  # The cost of a miss, in false alarms, for RIPPER and Rocchio.
    negative_tests: bool = False
    seed: int = 0
    encoder: str = TABLE  # Or the name or folder of a sentence encoder.

    def __post_init__(self) -> None:
        _require(self.preset in PRESETS, "preset", " or ".join(PRESETS), self.preset)
        _require(1 <= self.phrase_words <= 4, "phrase_words", "from 1 to 4", self.phrase_words)
        _require(0 < self.beta < 1, "beta", "between 0 and 1", self.beta)
        _require(self.max_labels <= MAX_LABELS, "max_labels", f"at most {MAX_LABELS}", self.max_labels)
        _require(bool(self.encoder), "encoder", f"{TABLE}, {NO_ENCODER}, a name or a folder", self.encoder)
        if self.preset == "paper":
            _require(self.encoder in (TABLE, NO_ENCODER), "the paper's encoder", NO_ENCODER, self.encoder)
        for name in ("rocchio_gamma", "seed"):
            _require(getattr(self, name) >= 0, name, "zero or more", getattr(self, name))
        for name in _POSITIVE_SETTINGS:
            value = getattr(self, name)
            _require(value is None or 0 < value < math.inf, name, "above zero", value)

    @property
    def uses_meaning(self) -> bool:
        return self.preset != "paper" and self.encoder != NO_ENCODER

    @classmethod
    def of_preset(cls, preset: PresetName = "default", **overrides: Any) -> "ModelSettings":
        _require(preset in PRESETS, "preset", " or ".join(PRESETS), preset)
        return cls(preset=preset, **{**PRESETS[preset].settings, **overrides})


FIXED_SETTINGS = ("preset", "phrase_words", "beta")
_POSITIVE_SETTINGS = (
    "pool_megabytes",
    "window_documents",
    "window_megabytes",
    "remembered_ids",
    "max_labels",
    "rocchio_beta",
    "training_loss_ratio",
)


class Decision(Struct, frozen=True, kw_only=True):
    """How probabilities become labels. With nothing set, the learned threshold decides."""

    exclusive: bool = False  # Return exactly one label.
    loss_ratio: float | None = None  # The cost of a missed label, in false alarms.
    target_precision: float | None = None
    label_loss_ratios: dict[str, float] = {}
    label_target_precisions: dict[str, float] = {}

    def __post_init__(self) -> None:
        for ratio in (self.loss_ratio, *self.label_loss_ratios.values()):
            _require(ratio is None or 0 < ratio < math.inf, "a loss ratio", "above zero", ratio)
        for target in (self.target_precision, *self.label_target_precisions.values()):
            _require(target is None or 0 < target < 1, "a target precision", "between 0 and 1", target)
        if self.loss_ratio and self.target_precision:
            raise InvalidSettingError("give a loss ratio or a target precision, not both")
        if both := self.label_loss_ratios.keys() & self.label_target_precisions.keys():
            raise InvalidSettingError(f"{min(both)!r} has both a loss ratio and a target precision")
