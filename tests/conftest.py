"""Fixtures for what lies outside the project: real servers and public corpora."""

import os
import shutil
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.certificates import make_certificates
from worker.local.kafka_server import LocalKafka
from worker.local.redis_server import LocalRedis
from worker.local.server import MissingServerError

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def missing():
    """Call this when a program that a test needs is not installed: it skips, but fails in CI."""

    def skip_or_fail(reason):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)

    return skip_or_fail


@pytest.fixture(scope="session")
def running(missing):
    """`with running(LocalRedis(folder)) as server:` starts a server, and kills it afterwards."""

    @contextmanager
    def run(server):
        try:
            server.start()
        except MissingServerError as error:
            missing(str(error))
        try:
            yield server
        finally:
            server.kill()

    return run


@pytest.fixture(scope="session")
def redis_url(running, tmp_path_factory):
    """A Redis that all tests share. Keep to a `model_name`, and neither stop nor reconfigure it."""
    with running(LocalRedis(tmp_path_factory.mktemp("redis"))) as server:
        yield server.url


@pytest.fixture(scope="session")
def kafka_hosts(running, tmp_path_factory):
    """A Kafka that all tests share, on the same terms."""
    with running(LocalKafka(tmp_path_factory.mktemp("kafka"))) as server:
        yield server.hosts


@pytest.fixture(scope="session")
def certificates(missing, tmp_path_factory):
    if not shutil.which("openssl"):
        missing("openssl is not installed")
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def model_name():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def corpora():
    """The folder of public corpora, which are not part of the project."""
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("EXPERT_POOL_CORPORA") or beside_checkout)
    if not folder.is_dir():
        pytest.skip(f"the public corpora are not in {folder}; set EXPERT_POOL_CORPORA to their folder")
    return folder
