"""How to reach Kafka. Importing this does not load the client."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from expert_pool.errors import ExpertPoolError

SECURITY_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
COMPRESSIONS = ("none", "gzip", "snappy", "lz4", "zstd")


@dataclass(frozen=True)
class KafkaOptions:
    hosts: str  # host:port, separated by commas.
    security_protocol: str | None = None  # Chosen from the other options if not given.
    sasl_mechanism: str = "PLAIN"
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: str | Path | None = None
    cert_file: str | Path | None = None
    key_file: str | Path | None = None
    key_password: str | None = field(default=None, repr=False)
    compression: str | None = "none"  # Of what we write. Every codec is read.
    replication: int | None = None  # Of topics that we create: three, or as many as there are brokers.
    session_seconds: float = 10.0  # A silent classifier's partitions go to the others after this long.
    timeout_seconds: float = 30.0

    def __post_init__(self) -> None:
        for name, value, choices in [
            ("security protocol", self.protocol, SECURITY_PROTOCOLS),
            ("SASL mechanism", self.sasl_mechanism, SASL_MECHANISMS),
            ("compression", self.compression or "none", COMPRESSIONS),
        ]:
            if value not in choices:
                raise ExpertPoolError(f"Kafka's {name} must be one of {', '.join(choices)}, not {value!r}")
        for is_wrong, message in [
            (
                not all(map(_is_host, self.servers)),
                "Kafka's hosts must be host:port, separated by commas, with no scheme or login",
            ),
            (
                self.uses_sasl and not (self.username and self.password),
                "SASL needs both a Kafka username and a password",
            ),
            (
                not self.uses_sasl and (self.username or self.password),
                f"{self.protocol} would ignore the Kafka username and password: use SASL_SSL",
            ),
            (
                not self.uses_tls and (self.ca_file or self.cert_file),
                f"{self.protocol} would ignore the Kafka certificates: use SSL or SASL_SSL",
            ),
            (self.key_file and not self.cert_file, "a Kafka key file needs its certificate file"),
            (
                not (1 <= self.session_seconds <= 300 and 1 <= self.timeout_seconds <= 300),
                "Kafka's session and timeout must be from 1 to 300 seconds",
            ),
        ]:
            if is_wrong:
                raise ExpertPoolError(message)

    @property
    def servers(self) -> list[str]:
        return [host.strip() for host in self.hosts.split(",")]

    @property
    def protocol(self) -> str:
        """A password crosses the network in the clear only if that is asked for by name."""
        if self.security_protocol:
            return self.security_protocol
        if self.username or self.password:
            return "SASL_SSL"
        return "SSL" if self.ca_file or self.cert_file else "PLAINTEXT"

    @property
    def uses_tls(self) -> bool:
        return self.protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.protocol.startswith("SASL")


def _is_host(server: str) -> bool:
    found = re.fullmatch(r"(?:[\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?", server)
    return found is not None and int(found[1] or 0) < 1 << 16
