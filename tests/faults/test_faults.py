"""Faults in a seeded order, on real servers and embedded, with every guarantee checked along the way.

By default each fault happens once. EXPERT_POOL_TEST_FAULTS asks for a number in all, and
EXPERT_POOL_TEST_SEED for another order and other records: `make faults FAULTS=500 SEED=1`.
"""

import os
import time
from collections import Counter
from contextlib import closing, contextmanager

import pytest

from tests.faults import faults
from tests.faults.audit import BrokenGuarantee
from tests.faults.deployment import Deployment
from tests.faults.proxy import Proxy
from tests.kafka_setups import QUICK_FAILOVER, three_brokers
from tests.redis_setups import SentinelPair
from worker.local.kafka_server import LocalKafka
from worker.settings import Settings

COUNT = int(os.environ.get("EXPERT_POOL_TEST_FAULTS", 0))
SEED = int(os.environ.get("EXPERT_POOL_TEST_SEED", 1))
EMBEDDED_COUNT = COUNT * 3 // 10
REPLICATED_COUNT = COUNT // 100

pytestmark = pytest.mark.timeout(900 + 60 * COUNT)


@pytest.fixture(scope="module")
def kafka(running, tmp_path_factory):
    with running(LocalKafka(tmp_path_factory.mktemp("kafka"), QUICK_FAILOVER)) as server:
        yield server


@pytest.fixture(scope="module")
def endured():
    """Every fault that a deployment has come through."""
    yield (names := [])
    print(f"\n{len(names)} faults were endured: {dict(Counter(names).most_common())}")


@pytest.fixture
def distributed(running, tmp_path, model_name):
    @contextmanager
    def deploy(kafka, hosts=None, **options):
        with closing(Proxy()) as proxy, running(SentinelPair(tmp_path, front=proxy.front)) as redis:
            settings = Settings(
                state=tmp_path / "unused",
                kafka=hosts or kafka.hosts,
                redis=redis.url,
                model=model_name,
                lease_seconds=faults.LEASE_SECONDS,
            )
            with Deployment(settings, tmp_path, SEED, **options) as system:
                system.kafka, system.redis, system.proxy = kafka, redis, proxy
                yield system

    return deploy


def endure(system, weights, count, endured):
    """Faults come in threes, so that most strike a system that is still recovering."""
    order = [
        *weights,
        *system.random.choices(list(weights), weights.values(), k=max(count - len(weights), 0)),
    ]
    system.random.shuffle(order)
    for number, fault in enumerate(order, 1):
        print(f"{time.strftime('%X')} fault {number} of {len(order)}: {fault.__name__}", flush=True)
        fault(system)
        time.sleep(system.random.uniform(0, 0.3))
        if number % 3 == 0 or number == len(order):
            print(f"{time.strftime('%X')} check", flush=True)
            system.check()
    endured += [fault.__name__ for fault in order]
    model = system.audit.undisturbed
    print(dict(model.outcomes), f"phrases={model.pool.phrase_count}")


def test_kafka_and_redis_keep_every_guarantee(distributed, kafka, endured):
    with distributed(kafka) as system:
        endure(system, faults.DISTRIBUTED, COUNT - EMBEDDED_COUNT - REPLICATED_COUNT, endured)


def test_three_brokers_keep_every_guarantee(distributed, running, tmp_path, endured):
    with three_brokers(running, tmp_path) as brokers:
        hosts = ",".join(broker.hosts for broker in brokers.values())
        with distributed(brokers[1], hosts, roles=["learner", "classifier", "classifier"]) as system:
            system.brokers = brokers
            endure(system, faults.REPLICATED, REPLICATED_COUNT, endured)


def test_the_embedded_default_keeps_every_guarantee(tmp_path, endured):
    settings = Settings(state=tmp_path / "state", lease_seconds=faults.LEASE_SECONDS)
    with Deployment(settings, tmp_path, SEED) as system:
        endure(system, faults.EMBEDDED, EMBEDDED_COUNT, endured)


@pytest.mark.parametrize(
    ("safeguard", "fault", "symptom"),
    [
        ("fencing", faults.freeze_learner_with_a_checkpoint_on_its_way, "damaged|exactly once"),
        ("atomic-offsets", faults.kill_learner_as_a_checkpoint_lands, "exactly once"),
    ],
)
def test_the_suite_fails_without(distributed, kafka, safeguard, fault, symptom):
    program = ("-m", "tests.faults.sabotage", safeguard)
    # A deployment passes a first check as it starts, so it takes a fault to do the damage.
    with (
        distributed(kafka, program=program, roles=["learner"] * 2) as system,
        pytest.raises(BrokenGuarantee, match=symptom),
    ):
        for _ in range(5):
            fault(system)
            system.check_labels()
