from contextlib import closing

import pytest
import redis
from kafka import KafkaAdminClient

from worker.connections import Connections
from worker.settings import Settings


@pytest.fixture
def servers(kafka_hosts, redis_url, model_name):
    return {"kafka": kafka_hosts, "redis": redis_url, "model": model_name}


@pytest.fixture
def connections(servers, state):
    with Connections(Settings(state=state, **servers)) as opened:
        yield opened


@pytest.fixture
def command(cli, servers):
    """Runs a command on the test's servers. `kafka=""` leaves that option out."""

    def run(*words, records=None, status=0, **changed):
        options = [
            f"--{name.replace('_', '-')}={value}" for name, value in (servers | changed).items() if value
        ]
        return cli(*words, *options, records=records, status=status)

    return run


@pytest.fixture
def model_status(command):
    return lambda **changed: command("status", "--json", **changed).json()[0]


@pytest.fixture
def admin(kafka_hosts):
    with closing(KafkaAdminClient(bootstrap_servers=kafka_hosts)) as client:
        yield client


@pytest.fixture
def flush(redis_url, model_name):
    """What FLUSHDB does to this model, on a Redis that other tests share."""
    with closing(redis.Redis.from_url(redis_url)) as client:
        yield lambda: client.delete(*client.keys(f"expert-pool:{{{model_name}}}:*"))
