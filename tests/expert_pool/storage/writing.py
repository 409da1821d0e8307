"""A learner with no topic, for tests of what is stored."""

from contextlib import contextmanager

from expert_pool import Decision, ModelSettings
from expert_pool.storage import layout
from expert_pool.storage.journal import Journal
from expert_pool.storage.layout import TopicPlace
from expert_pool.storage.lease import LEARNER, Lease
from expert_pool.storage.snapshot import read_whole


class Writer:
    def __init__(self, lease, settings):
        stored = read_whole(lease.store, layout.TABLES)
        self.lease = lease
        self.model = stored.to_model(Decision())
        self.journal = Journal(lease, self.model, stored)
        self.model.configure(settings)

    def learn(self, records, place=None):
        self.model.learn(records)
        return self.journal.checkpoint(place or TopicPlace())


@contextmanager
def writing(store, **settings):
    with Lease(store, LEARNER, 60) as lease:
        assert lease.try_to_take()
        yield Writer(lease, ModelSettings(**settings))


def contents(model):
    tables = {name: dict(table.items()) for name, table in model.tables.items()}
    return model.pool.digest(), model.documents_learned, model.label_counts, tables


def load(store):
    return read_whole(store, layout.TABLES).to_model(Decision())


def tamper(store, changes):
    with Lease(store, "tamperer", 60) as lease:
        assert lease.try_to_take()
        lease.write(changes)


def copy_of(store):
    return {name: dict(store.scan(name)) for name in layout.HASHES}


def put_back(store, copy):
    """As a failover to a replica that had fallen behind does."""
    tamper(store, {name: dict.fromkeys(rows) | copy[name] for name, rows in copy_of(store).items()})
