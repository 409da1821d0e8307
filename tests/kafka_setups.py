"""Real Kafka in the shapes, and with the injuries, that production has."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from worker.local.kafka_server import LocalKafka

# A killed broker is replaced as leader, and let back in, only when its session has run out.
QUICK_FAILOVER = {"broker.session.timeout.ms": "3000"}


def log_sizes(broker, *topics):
    files = (broker.folder / "data").glob("*/*.log")
    return {file: file.stat().st_size for file in files if file.parent.name.rpartition("-")[0] in topics}


def cut_power(broker, synced_sizes):
    """What was written since `log_sizes` is lost, as if it had never left the page cache."""
    broker.kill()
    for file, size in synced_sizes.items():
        os.truncate(file, size)
    broker.start()


@contextmanager
def three_brokers(running, folder):
    """By node id. The first is also the controller, and must stay up."""
    properties = QUICK_FAILOVER | {"offsets.topic.replication.factor": "3"}
    with ExitStack() as stack:
        brokers = {1: LocalKafka(folder / "kafka-1", properties)}
        brokers |= {node: brokers[1].another_broker(folder / f"kafka-{node}", node) for node in (2, 3)}
        stack.enter_context(running(brokers[1]))
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: stack.enter_context(running(brokers[node])), (2, 3)))
        yield brokers
