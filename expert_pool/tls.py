"""The TLS settings of a client, for Redis and Kafka alike."""

import ssl
from pathlib import Path

from expert_pool.errors import ExpertPoolError

File = str | Path | None


def client_context(
    server: str, ca: File, certificate: File, key: File, password: str | None
) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca)
        if certificate:
            # With no password at all, OpenSSL would stop to ask for one.
            context.load_cert_chain(certificate, key, password or "")
    except OSError as error:
        files = ", ".join(str(path) for path in (ca, certificate, key) if path)
        raise ExpertPoolError(
            f"the TLS files for {server} ({files}) cannot be used: {error.strerror}."
            " They must be PEM, and an encrypted key needs its password"
        ) from error
    return context
