import re
import socket
import subprocess
import sys
from contextlib import closing

import pytest

from expert_pool.errors import ExpertPoolError
from expert_pool.storage.redis_store import RedisStore
from producers.topics.kafka_options import KafkaOptions
from producers.topics.kafka_topics import KafkaTopics
from worker.local.kafka_server import LocalKafka
from worker.local.redis_server import LocalRedis
from worker.local.server import HOST, MissingServerError


@pytest.mark.usefixtures("redis_url", "kafka_hosts")  # They skip where the servers cannot be had.
def test_the_command_runs_both_servers_and_stops_them_when_it_is_stopped(tmp_path):
    folder = tmp_path / "données de test"
    command = [
        sys.executable,
        "-m",
        "worker.local",
        "--folder",
        folder,
        "--kafka-port",
        "0",
        "--redis-port",
        "0",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as launcher:
        try:
            hosts, url = re.findall(r"=(\S+)", launcher.stdout.readline())
            with closing(KafkaTopics(KafkaOptions(hosts))) as topics, closing(RedisStore(url, "m")) as store:
                topics.ensure("topic", 2, 1)
                assert topics.ends("topic") == {0: 0, 1: 0}
                assert store.acquire("learner", "ann", 1)
        finally:
            launcher.terminate()
    assert launcher.returncode == 0
    for address in (hosts, url):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((HOST, int(address.rpartition(":")[2])))


@pytest.mark.parametrize(("launcher", "program"), [(LocalRedis, "redis-server"), (LocalKafka, "java")])
def test_a_missing_program_is_named(launcher, program, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingServerError, match=f"{program} is not installed"):
        launcher(tmp_path).start()


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server((HOST, 0)) as taken, pytest.raises(ExpertPoolError, match="already in use"):
        LocalRedis(tmp_path, port=taken.getsockname()[1])


def test_a_server_that_cannot_start_gives_its_own_reason(tmp_path, running):
    with (
        pytest.raises(ExpertPoolError, match="no-such-option"),
        running(LocalRedis(tmp_path, "--no-such-option", "1")),
    ):
        pass
