"""Everything that a command can be told, as one object. docs/settings.md is the reference."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from expert_pool.settings import Decision, InvalidSettingError, ModelSettings

_LARGEST = 2**32
_MODEL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_TOPIC_NAME = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}")


class TopicNames(Struct, frozen=True):
    labeled: str
    unlabeled: str
    predictions: str
    dead_letters: str
    review: str
    identity: str


class Settings(Struct, frozen=True, kw_only=True):
    """Each field but the last three is the option of the same name."""

    state: Path = Path(".expert-pool")
    redis: str | None = None
    kafka: str | None = None
    model: str = "default"

    labeled_topic: str | None = None
    unlabeled_topic: str | None = None
    predictions_topic: str | None = None
    dead_letters_topic: str | None = None
    review_topic: str | None = None
    identity_topic: str | None = None
    topic_id_field: str = "id"
    topic_title_field: str = "title"
    topic_text_field: str = "text"
    topic_labels_field: str = "labels"
    partitions: int = 6
    retention_days: float = 7
    labeled_retention_days: float = 365
    lease_seconds: float = 5

    all_scores: bool = False
    explain: bool = False
    review: bool = False
    recent_documents: int = 200_000
    checkpoint_seconds: float = 0.1
    retrain_documents: int = 1000
    retrain_seconds: float = 300
    accept_gap: bool = False
    stall_seconds: float = 300

    kafka_options: dict[str, Any] = {}  # Fields of KafkaOptions.
    decision: Decision = Decision()
    model_overrides: dict[str, Any] = {}  # The fields of ModelSettings that the user gave.

    def __post_init__(self) -> None:
        for name, value in (asdict(self) | self.model_overrides).items():
            option, is_number = f"--{name.replace('_', '-')}", type(value) in (int, float)
            if is_number and not value > 0 and name not in self.model_overrides:
                raise InvalidSettingError(f"{option} must be above zero, not {value}")
            if is_number and not value <= _LARGEST:
                raise InvalidSettingError(f"{option} must be at most {_LARGEST:,}, not {value}")
        if not _MODEL_NAME.fullmatch(self.model):
            raise InvalidSettingError(f"--model must be up to 64 letters, digits, - or _, not {self.model!r}")
        names = list(asdict(self.topics).values())
        for name in names:
            if not _TOPIC_NAME.fullmatch(name):
                raise InvalidSettingError(f"a topic's name is up to 249 letters, digits, ., - or _: {name!r}")
            if names.count(name) > 1:
                raise InvalidSettingError(f"each topic needs a name of its own, and {name} is used twice")
        self.model_settings(None)

    def __repr__(self) -> str:
        return f"Settings({self.location})"  # The fields hold passwords.

    @property
    def topics(self) -> TopicNames:
        prefix = f"expert-pool.{self.model}"
        return TopicNames(
            self.labeled_topic or f"{prefix}.labeled",
            self.unlabeled_topic or f"{prefix}.unlabeled",
            self.predictions_topic or f"{prefix}.predictions",
            self.dead_letters_topic or f"{prefix}.dead-letters",
            self.review_topic or f"{prefix}.review",
            self.identity_topic or f"{prefix}.identity",
        )

    @property
    def classifier_group(self) -> str:
        return f"expert-pool.{self.model}.classifiers"

    @property
    def state_file(self) -> Path:
        return self.state.expanduser() / "state.sqlite"

    @property
    def location(self) -> str:
        """Where the model is kept, without any password."""
        if not self.redis:
            return f"model {self.model} in {self.state}"
        from expert_pool.storage.redis_address import RedisAddress

        return f"model {self.model} in Redis at {RedisAddress(self.redis)}"

    def model_settings(self, stored: ModelSettings | None) -> ModelSettings:
        """The stored settings, changed only where the user gave one."""
        overrides = self.model_overrides
        if stored is None or overrides.get("preset", stored.preset) != stored.preset:
            return ModelSettings.of_preset(**overrides)
        return replace(stored, **overrides)
