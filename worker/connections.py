"""The store and the topics that the settings name, each opened when first used."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

from expert_pool.storage.store import Store
from producers.topics.kafka_options import KafkaOptions
from producers.topics.seam import Topics
from worker.settings import Settings

if TYPE_CHECKING:
    from producers.wire import Decoder

_FOR_EVER = -1


class Connections:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.names = settings.topics

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in ("topics", "store"):
            if name in vars(self):
                getattr(self, name).close()

    @property
    def has_store(self) -> bool:
        """Commands that only read ask first, so that they leave no state folder behind."""
        return bool(self.settings.redis) or self.settings.state_file.exists()

    @property
    def has_topics(self) -> bool:
        return bool(self.settings.kafka) or self.settings.state_file.exists()

    @cached_property
    def store(self) -> Store:
        if self.settings.redis:
            from expert_pool.storage.redis_store import RedisStore

            return RedisStore(self.settings.redis, self.settings.model)
        from expert_pool.storage.sqlite_store import SqliteStore

        return SqliteStore(self.settings.state_file, self.settings.model)

    @cached_property
    def topics(self) -> Topics:
        if self.settings.kafka:
            from producers.topics.kafka_topics import KafkaTopics

            return KafkaTopics(KafkaOptions(hosts=self.settings.kafka, **self.settings.kafka_options))
        from producers.topics.sqlite_topics import SqliteTopics

        return SqliteTopics(self.settings.state_file)

    @cached_property
    def decoder(self) -> "Decoder":
        from producers.wire import Decoder, FieldNames

        names = {part: getattr(self.settings, f"topic_{part}_field") for part in FieldNames.__struct_fields__}
        return Decoder(FieldNames(**names))

    def ensure(self, *topics: str) -> None:
        """Create those that are missing. One labelled partition keeps every label in one order."""
        settings, names = self.settings, self.names
        retention = {names.labeled: settings.labeled_retention_days, names.identity: _FOR_EVER}
        for topic in topics:
            partitions = settings.partitions if topic in (names.unlabeled, names.predictions) else 1
            self.topics.ensure(topic, partitions, retention.get(topic, settings.retention_days))
