"""Making kafka-python's clients, and saying what their errors mean."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, errors

from expert_pool.errors import ExpertPoolError, UnavailableError
from expert_pool.tls import client_context
from producers.topics.kafka_internals import BulkProducer, network
from producers.topics.kafka_options import KafkaOptions

# At DEBUG these print their settings and whole requests, with passwords and documents in them.
for _name in ("kafka.admin.client", "kafka.net.connection", "kafka.protocol.parser"):
    logging.getLogger(_name).addFilter(lambda record: record.levelno > logging.DEBUG)

_PASSING_FAULTS = (
    errors.RetriableError,
    errors.UnknownBrokerIdError,
    errors.BrokerNotAvailableError,
    # The rest end one producer's session, and its successor starts afresh.
    errors.IllegalStateError,
    errors.OutOfOrderSequenceNumberError,
    errors.UnknownProducerIdError,
    errors.InvalidProducerEpochError,
)
_ADVICE = {
    errors.AuthorizationError: "its ACLs must allow this user the model's topics and consumer group",
    errors.InvalidSessionTimeoutError: "keep the session within the broker's group.*.session.timeout.ms",
    errors.InvalidReplicationFactorError: "choose a replication no higher than the number of brokers",
}


class KafkaClients:
    def __init__(self, options: KafkaOptions) -> None:
        self.options = options
        self.timeout_ms = round(options.timeout_seconds * 1000)
        self.connect_seconds = options.timeout_seconds / 3
        tls_files = options.ca_file, options.cert_file, options.key_file
        self._common = {
            "bootstrap_servers": options.servers,
            "client_id": "expert-pool",
            "bootstrap_timeout_ms": round(self.connect_seconds * 1000),
            "request_timeout_ms": self.timeout_ms // 2,
            "reconnect_backoff_max_ms": 1000,
            "security_protocol": options.protocol,
            "ssl_context": client_context("Kafka", *tls_files, options.key_password)
            if options.uses_tls
            else None,
            "sasl_mechanism": options.sasl_mechanism if options.uses_sasl else None,
            "sasl_plain_username": options.username,
            "sasl_plain_password": options.password,
        }

    def admin(self) -> KafkaAdminClient:
        return self._make(KafkaAdminClient)

    def producer(self, **settings: object) -> BulkProducer:
        usual = {
            "acks": "all",
            "compression_type": None if self.options.compression == "none" else self.options.compression,
            "batch_size": 256 << 10,
            "delivery_timeout_ms": self.timeout_ms,
            "max_block_ms": round(self.connect_seconds * 1000),
            "allow_auto_create_topics": False,
            "metrics_enabled": False,
        }
        return self._make(BulkProducer, **usual | settings)

    def consumer(self, **settings: object) -> KafkaConsumer:
        usual = {
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            # A fetch that waits on idle partitions holds up the next one for a busy partition.
            "fetch_max_wait_ms": 100,
            "max_partition_fetch_bytes": 4 << 20,
            "fetch_max_bytes": 16 << 20,
            "allow_auto_create_topics": False,
            "metrics_enabled": False,
        }
        return self._make(KafkaConsumer, **usual | settings)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except errors.KafkaError as error:
            server = f"Kafka at {self.options.hosts}"
            if isinstance(error, _PASSING_FAULTS):
                raise UnavailableError(f"{server} is unavailable: {error}") from error
            advice = "".join(f"; {text}" for kind, text in _ADVICE.items() if isinstance(error, kind))
            raise ExpertPoolError(f"{server} answered {error}{advice}") from error

    def _make(self, kind: Callable[..., Any], **settings: object) -> Any:
        networks = []

        def remembered_network(**config: object) -> object:
            networks.append(network(self.options, **config))
            return networks[-1]

        try:
            return kind(**self._common, **settings, kafka_client=remembered_network)
        except BaseException as error:
            # A constructor that fails leaves its thread and sockets behind, once for each retry.
            for abandoned in networks:
                abandoned.close()
            if not isinstance(error, errors.KafkaTimeoutError):
                raise
            raise UnavailableError(
                f"Kafka at {self.options.hosts} does not answer: check that it is running,"
                f" and that it takes {self.options.protocol} connections with these settings"
            ) from error


class Shared:
    """A client that is made when first needed, used by one thread at a time, and replaced after a fault.

    kafka-python never looks at its bootstrap hosts again, and some errors leave a client unusable.
    """

    def __init__(self, clients: KafkaClients, make: Callable[[], Any]) -> None:
        self._clients = clients
        self._make = make
        self._client: Any = None
        self._lock = threading.RLock()

    @contextmanager
    def using(self) -> Iterator[Any]:
        if not self._lock.acquire(timeout=self._clients.connect_seconds):
            raise UnavailableError(f"Kafka at {self._clients.options.hosts} is slow to answer")
        try:
            with self._clients.explaining():
                if self._client is None:
                    self._client = self._make()
                try:
                    yield self._client
                except Exception:
                    self.close()
                    raise
        finally:
            self._lock.release()

    def close(self, only: object = None) -> None:
        """Close the client, unless `only` names one that has been replaced already."""
        with self._lock:
            client = self._client
            if client is None or only not in (None, client):
                return
            self._client = None
            with suppress(errors.KafkaError):
                if isinstance(client, BulkProducer):
                    client.abandon()
                elif isinstance(client, KafkaConsumer):
                    client.close(autocommit=False, timeout_ms=2000)
                else:
                    client.close()
