"""A local Apache Kafka: brokers in KRaft mode, run from the jars that Maven fetches."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from expert_pool.errors import ExpertPoolError
from worker.local.server import HOST, LocalServer, MissingServerError, free_port

KAFKA_VERSION = "4.3.2"
OLDEST_KAFKA_VERSION = "3.3.2"  # The oldest that the tests run.

_POM = Path(__file__).with_name("kafka-pom.xml")
_CLUSTER_ID = "ZXhwZXJ0LXBvb2wtbG9jYQ"
_ONE_BROKER = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "log.cleaner.dedupe.buffer.size": str(8 << 20),
    # A killed broker cannot register again until its last session has run out.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "6000",
}


def kafka_jars(version: str = KAFKA_VERSION) -> Path:
    """The folder of the broker's jars, which are fetched into the user's cache on first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "expert-pool"
    jars = cache / f"kafka-{version}-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            partial = jars.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
            goal.append(f"-Dkafka.version={version}")
            if failure := _run(
                [_program("mvn"), "--batch-mode", "--quiet", "--file", str(_POM), *goal], cache
            ):
                raise MissingServerError(f"Maven could not fetch Kafka:\n{failure}")
            partial.rename(jars)
    return jars


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise MissingServerError(
        f"{name} is not installed. A local Kafka needs Java 17 or later and Maven"
        " (Debian: apt-get install default-jre-headless maven)"
    )


def _run(command: list[str], folder: Path) -> str | None:
    """The end of a command's output, if it failed."""
    result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return f"{result.stdout[-1500:]}(exit status {result.returncode})" if result.returncode else None


class LocalKafka(LocalServer):
    """Always has a plain listener at `hosts`. `listeners` adds others, as security protocol to port."""

    name = "Kafka"

    def __init__(
        self,
        folder: Path,
        properties: Mapping[str, str] | None = None,
        listeners: Mapping[str, int] | None = None,
        port: int | None = None,
        version: str = KAFKA_VERSION,
    ) -> None:
        super().__init__(folder, port)
        self.hosts = f"{HOST}:{self.port}"
        self._version = version
        controller = f"{HOST}:{free_port()}"
        ports = {"PLAINTEXT": self.port, **(listeners or {})}
        addresses = ",".join(f"{protocol}://{HOST}:{port}" for protocol, port in ports.items())
        protocols = ",".join(f"{protocol}:{protocol}" for protocol in ports)
        self._properties = {
            **_ONE_BROKER,
            "log.dirs": "data",
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{addresses},CONTROLLER://{controller}",
            "advertised.listeners": addresses,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
            **(properties or {}),
        }

    def another_broker(self, folder: Path, node_id: int) -> "LocalKafka":
        """One more for this cluster, whose only controller stays this one."""
        port = free_port()
        address = f"PLAINTEXT://{HOST}:{port}"
        own = {"process.roles": "broker", "node.id": str(node_id)}
        own |= {"listeners": address, "advertised.listeners": address}
        return LocalKafka(folder, self._properties | own, port=port, version=self._version)

    def _prepare(self) -> list[str]:
        # The quick compiler and the simple collector start sooner, and leave the cores to the worker.
        java = [_program("java"), "-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        java += ["-classpath", str(kafka_jars(self._version) / "*")]
        properties = self.folder / "server.properties"
        properties.write_text("".join(f"{name}={value}\n" for name, value in self._properties.items()))
        if not (self.folder / "data" / "meta.properties").exists():
            formatting = ["kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", properties.name]
            if failure := _run([*java, *formatting], self.folder):
                raise ExpertPoolError(f"Kafka could not format {self.folder}:\n{failure}")
        return [*java, "kafka.Kafka", properties.name]

    def _is_ready(self, log: str) -> bool:
        return "Kafka Server started" in log
