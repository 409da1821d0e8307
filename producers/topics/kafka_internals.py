"""All that reaches inside kafka-python, and the reason why pyproject.toml holds it to one minor version.

- `BulkProducer` is for speed: three quarters of the time of the library's send() goes on checks, locks and
  a future for each record.
- `network` is for faults: the library reports a refused login or a bad certificate as a timeout, waits for
  ever in a TLS handshake, and leaves a thread behind when it cannot connect.
- `end_of_epoch` is for lost records: the library's seek() takes no leader epoch, and its consumer forgets
  the epoch after an empty fetch.
"""

import ssl
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.producer.producer_batch import ProducerBatch
from kafka.protocol.consumer import OffsetForLeaderEpochRequest
from kafka.record import MemoryRecordsBuilder

from expert_pool.errors import ExpertPoolError
from producers.topics.kafka_options import KafkaOptions
from producers.topics.seam import Pair

_REFUSALS_TO_BELIEVE = 3  # One could be a broker that stopped just then.
_TIMEOUTS = (errors.KafkaTimeoutError, errors.RequestTimedOutError)


class Queued(NamedTuple):
    """Some of our records, in a batch that may hold others before and after them."""

    batch: ProducerBatch
    partition: int
    record_count: int
    batch_length: int  # As far as our last record.

    @property
    def is_written(self) -> bool:
        return self.batch.is_done and not self.batch.produce_future.value[2]

    def end(self, seconds: float) -> int:
        """The offset after our last record, once the broker has it."""
        future = self.batch.produce_future
        if not future.wait(seconds):
            raise errors.KafkaTimeoutError(f"no answer to a write in {seconds:g} s")
        first_offset, _, error_of = future.value
        if error_of:
            raise error_of(0)
        return first_offset + self.batch_length


class BulkProducer(KafkaProducer):
    """Fills the queues of batches directly, and leaves order, idempotence and retries to the sender."""

    def __init__(self, **config: object) -> None:
        super().__init__(**config)
        # The halves of a split batch would report only to futures of single records.
        self._sender._can_split = lambda *_: False

    @property
    def fatal_error(self) -> Exception | None:
        """After one, an idempotent producer fails every batch that it holds or is given."""
        return self._transaction_manager.last_error

    def send_all(self, partition: TopicPartition, records: Iterable[Pair], time_ms: int) -> list[Queued]:
        accumulator, config = self._accumulator, self.config
        with accumulator._tp_lock(partition):
            queue = accumulator._batches[partition]
            batches = [(queue[-1], queue[-1].record_count)] if queue else []
            for key, value in records:
                while not (batches and batches[-1][0].records.append(time_ms, key, value)):
                    builder = MemoryRecordsBuilder(2, config["compression_attrs"], config["batch_size"])
                    queue.append(batch := ProducerBatch(partition, builder))
                    accumulator._incomplete.add(batch)
                    batches.append((batch, 0))
            queued = [
                Queued(batch, partition.partition, batch.record_count - before, batch.record_count)
                for batch, before in batches
                if batch.record_count > before
            ]
        self._sender.wakeup()
        return queued

    def abandon(self) -> None:
        """close() alone would first wait to send what is queued, and give up without closing."""
        self._sender.force_close()
        self.close(timeout=1)


def end_of_epoch(
    admin: KafkaAdminClient, partition: TopicPartition, epoch: int, leader: int, leader_epoch: int
) -> tuple[int, int]:
    """The last epoch up to `epoch` in the leader's log, and the offset after it. Both are -1 if unknown."""
    topic = OffsetForLeaderEpochRequest.OffsetForLeaderTopic
    wanted = topic.OffsetForLeaderPartition(
        partition=partition.partition, current_leader_epoch=leader_epoch, leader_epoch=epoch
    )
    request = OffsetForLeaderEpochRequest(replica_id=-1, topics=[(partition.topic, [wanted])])

    async def ask() -> Any:
        return await admin._manager.send(request, node_id=leader)

    [answer] = admin._manager.run(ask).topics[0].partitions
    if answer.error_code:
        raise errors.for_code(answer.error_code)(partition.topic)
    return answer.leader_epoch, answer.end_offset


def network(options: KafkaOptions, **config: object) -> KafkaNetClient:
    loop = NetworkSelector(**config)
    return KafkaNetClient(net=loop, manager=_Manager(options, loop, **config))


class _Manager(KafkaConnectionManager):
    def __init__(self, options: KafkaOptions, loop: NetworkSelector, **config: object) -> None:
        super().__init__(loop, **config)
        self._options = options
        self._refusals: list[str] = []

    def get_connection(self, *args: object, **kwargs: object) -> Any:
        if self.bootstrapped:
            return super().get_connection(*args, **kwargs)
        if len(self._refusals) >= _REFUSALS_TO_BELIEVE:
            raise ExpertPoolError(f"Kafka at {self._options.hosts} {self._refusals[-1]}")
        connection = super().get_connection(*args, **kwargs)
        connection.init_future.add_errback(self._note_failure, connection)
        return connection

    async def _build_transport(self, node: object, timeout_at: float) -> Any:
        """The library's own would wait for ever for a frozen broker's side of the TLS handshake."""
        building = self.call_soon(super()._build_transport, node, timeout_at)
        return await self.wait_for(building, max(timeout_at - time.monotonic(), 0) * 1000)

    def _note_failure(self, connection: Any, error: BaseException) -> None:
        if isinstance(cause := error.__context__, ssl.SSLCertVerificationError):
            self._refusals.append(
                f"is not trusted: {cause.verify_message.rstrip('.')}."
                " Check the host name, or give the certificate's authority as the Kafka CA file"
            )
        # A broker hangs up on a wrong password so fast that its reason is often never read.
        elif self._options.uses_sasl and connection.broker_version_data and not isinstance(error, _TIMEOUTS):
            self._refusals.append("refused the login: check the Kafka username, password and SASL mechanism")
