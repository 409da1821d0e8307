"""The faults. Each makes sure that it has bitten, and puts back what it took away."""

import resource
import signal
import time
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from kafka import KafkaAdminClient

from expert_pool.storage import layout
from expert_pool.storage.redis_store import RedisStore
from tests.faults.audit import require
from tests.faults.deployment import SESSION_SECONDS
from tests.kafka_setups import cut_power, log_sizes
from tests.redis_setups import client_of

LEASE_SECONDS = 2
_BROKER_PAUSE_SECONDS = 3.5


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


def pause_broker_during_a_join(system):
    group = system.settings.classifier_group
    leaving = system.random.choice(system.of_role("classifier"))
    with closing(KafkaAdminClient(bootstrap_servers=system.settings.kafka)) as admin:

        def members():
            return {each["member_id"] for each in admin.describe_groups([group])[group]["members"]}

        system.await_predictions()
        before = members()
        system.start("classifier")
        system.wait(lambda: members() - before, "a classifier to begin its join")
        with frozen(system.kafka.process):
            time.sleep(_BROKER_PAUSE_SECONDS)
    system.stop(leaving)


def truncate_log(system):
    """Records that were learned and answered are lost, and others get their offsets."""
    traffic, topics = system.traffic, (system.names.labeled, system.names.unlabeled)
    with traffic.paused(), ExitStack() as asleep:
        synced = log_sizes(system.kafka, *topics)
        traffic.send_labeled(20)
        traffic.send_unlabeled(20)
        system.check()
        ends = [sum(system.topics.ends(topic).values()) for topic in topics]
        if system.random.random() < 0.5:  # Then they never see the log while it is short.
            for process in system.workers:
                asleep.enter_context(frozen(process))
        cut_power(system.kafka, synced)
        system.has_lost_labels = True
        for topic, end in zip(topics, ends, strict=True):
            assert system.wait(partial(_length, system, topic), "the broker") < end
        traffic.send_labeled(100)
        traffic.send_unlabeled(500)
    system.await_predictions()


def _length(system, topic):
    return sum(system.topics.ends(topic).values())


def lose_leader(system):
    """Of three brokers, one that leads some partitions dies. All goes on before it is back."""
    topics = [system.names.labeled, system.names.unlabeled, system.names.predictions]
    with closing(KafkaAdminClient(bootstrap_servers=system.brokers[1].hosts)) as admin:

        def partitions():
            return [each for topic in admin.describe_topics(topics) for each in topic["partitions"]]

        system.wait(lambda: all(len(each["isr_nodes"]) == 3 for each in partitions()), "three replicas")
        admin.elect_leaders(0)  # Those that died before take back their partitions.
        # The labelled topic's leader comes first, unless it is the controller.
        leader, *_ = system.wait(
            lambda: [each["leader_id"] for each in partitions() if each["leader_id"] > 1], "a leader to kill"
        )
    system.brokers[leader].kill()
    system.await_predictions()
    system.await_checkpoint()
    system.brokers[leader].start()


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


def wipe_redis(system):
    """Classifiers keep their copy. A learner rebuilds the model, unless the broker has lost some of it."""
    if system.has_lost_labels:
        wipe_redis_and_restore(system)
    else:
        _wipe(system)
        system.check_labels()


def wipe_redis_and_restore(system):
    system.command("export", backup := system.folder / "backup.model")
    system.await_checkpoint()
    _wipe(system)
    stopped = [system.stop(process) for role in ("learner", "trainer") for process in system.of_role(role)]
    require(not (system.has_lost_labels and system.head().token), "a model was rebuilt from a cut history")
    system.command("import", "--replace", backup)
    for role in stopped:
        system.start(role)


def _wipe(system):
    system.check()  # A classifier that is only starting has no copy to keep.
    with ExitStack() as asleep, client_of(system.redis.master) as master:
        for learner in system.of_role("learner"):
            asleep.enter_context(frozen(learner))
        master.flushall()
        for _ in range(3):
            answers = system.await_predictions()
        require(all(answers), "a classifier gave up its copy for the emptied store")
    time.sleep(LEASE_SECONDS / 2)  # For the learners to find the store empty.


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


# Each with how often a long run picks it. Those that take long to recover from are the rarer.
_OF_WORKERS = {
    kill_learner: 4,
    stop_learner: 6,
    kill_trainer: 3,
    kill_classifier: 4,
    classifier_joins_and_another_leaves: 4,
    send_poison: 6,
    freeze_learner: 3,
}
EMBEDDED = _OF_WORKERS | ({fill_disk: 1} if hasattr(resource, "prlimit") else {})
DISTRIBUTED = _OF_WORKERS | {
    freeze_classifier: 2,
    freeze_learner_with_a_checkpoint_on_its_way: 3,
    kill_learner_as_a_checkpoint_lands: 4,
    lose_reply_to_checkpoint: 6,
    restart_broker: 1,
    pause_broker_during_a_join: 2,
    truncate_log: 1,
    restart_redis: 2,
    fail_over_and_lose_writes: 2,
    fill_redis: 2,
    wipe_redis: 0.5,
    wipe_redis_and_restore: 0.5,
}
REPLICATED = {lose_leader: 1}
