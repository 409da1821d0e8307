"""The faults. Each makes sure that it has bitten, and puts back what it took away."""

import resource
import signal
import time
from contextlib import closing, contextmanager

from expert_pool.storage import layout
from expert_pool.storage.redis_store import RedisStore
from tests.faults.audit import require
from tests.faults.deployment import SESSION_SECONDS
from tests.redis_setups import client_of

LEASE_SECONDS = 2


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def kill_learner(system):
    system.start(system.kill(system.holder("learner")))


def stop_learner(system):
    system.start(system.stop(system.holder("learner")))


def kill_trainer(system):
    system.start(system.kill(system.holder("trainer")))


def kill_classifier(system):
    system.start(system.kill(system.random.choice(system.of_role("classifier"))))


def classifier_joins_and_another_leaves(system):
    leaving = system.random.choice(system.of_role("classifier"))
    system.start("classifier")
    system.await_predictions()
    system.stop(leaving)


def send_poison(system):
    system.traffic.send_poison()


def freeze_learner(system):
    with frozen(system.holder("learner")):
        time.sleep(1.5 * LEASE_SECONDS)


def freeze_classifier(system):
    with frozen(system.random.choice(system.of_role("classifier"))):
        time.sleep(1.5 * SESSION_SECONDS)


def fill_disk(system):
    """Every write by a worker fails, until its leases have run out."""

    def limit_file_size(limits):
        for process in system.workers:
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)

    system.check()  # A worker that is only starting has a right to refuse.
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    limit_file_size((1, usual[1]))
    system.wait(lambda: system.store.holder("learner") is None, "the learner's lease to run out")
    time.sleep(LEASE_SECONDS)
    limit_file_size(usual)


def _writer_of(system, trap):
    system.wait(trap.sprung.is_set, "a checkpoint")
    return system.holder("learner")


def freeze_learner_with_a_checkpoint_on_its_way(system):
    """The checkpoint arrives after the standby has taken over and gone further."""
    trap = system.proxy.set(before_write=True)
    learner = _writer_of(system, trap)
    with frozen(learner):
        system.holder("learner", other_than=learner)
        for _ in range(3):
            system.await_checkpoint()
        with system.traffic.paused():
            system.check_labels()
            trap.release()
            system.wait(trap.answered.is_set, "Redis to answer the late checkpoint")
            system.audit.check_labels(system.traffic.labeled_ids)


def kill_learner_as_a_checkpoint_lands(system):
    trap = system.proxy.set(before_write=False)
    system.start(system.kill(_writer_of(system, trap)))
    trap.release()


def lose_reply_to_checkpoint(system):
    """Once, and the client repeats the write. Twice, and the learner cannot know what became of it."""
    traps = [system.proxy.set(before_write=False) for _ in range(system.random.choice([1, 2]))]
    for trap in traps:
        system.wait(trap.sprung.is_set, "a checkpoint")
        trap.release()


def restart_broker(system):
    system.random.choice([system.kafka.kill, system.kafka.stop])()
    system.kafka.start()


def restart_redis(system):
    system.check()  # A classifier that is only starting has no model to go on with.
    system.random.choice([system.redis.master.kill, system.redis.master.stop])()
    system.await_predictions()
    system.redis.master.start()


def fail_over_and_lose_writes(system):
    redis = system.redis
    system.await_checkpoint()
    redis.cut_replication()
    for _ in range(3):
        system.await_checkpoint()
    with closing(RedisStore(redis.replica.url, system.settings.model)) as replica:
        assert layout.read_root(replica)[0].last < system.head().last
    redis.fail_over()


def fill_redis(system):
    with client_of(system.redis.master) as master:
        master.config_set("maxmemory", 1)
        stored, refused = system.head(), _refusals(master)
        system.wait(lambda: _refusals(master) > refused + 2, "Redis to refuse writes")
        system.await_predictions()
        require(system.head().summary.pool_bytes == stored.summary.pool_bytes, "a full Redis took a label")
        master.config_set("maxmemory", 0)


def _refusals(client):
    return client.info("errorstats").get("errorstat_OOM", {}).get("count", 0)


_OF_WORKERS = [
    kill_learner,
    stop_learner,
    kill_trainer,
    kill_classifier,
    classifier_joins_and_another_leaves,
    send_poison,
    freeze_learner,
]
EMBEDDED = [*_OF_WORKERS, *[fill_disk] * hasattr(resource, "prlimit")]
DISTRIBUTED = [
    *_OF_WORKERS,
    freeze_classifier,
    freeze_learner_with_a_checkpoint_on_its_way,
    kill_learner_as_a_checkpoint_lands,
    lose_reply_to_checkpoint,
    restart_broker,
    restart_redis,
    fail_over_and_lose_writes,
    fill_redis,
]
