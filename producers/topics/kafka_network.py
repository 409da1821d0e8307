"""kafka-python's network layer, made to tell a refused login or a bad certificate from an outage.

Left alone it only logs them, tries until its time is up, and then reports a timeout.
"""

import ssl
import time
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from expert_pool.errors import ExpertPoolError
from producers.topics.kafka_options import KafkaOptions

_REFUSALS_TO_BELIEVE = 3  # One could be a broker that stopped just then.
_TIMEOUTS = (errors.KafkaTimeoutError, errors.RequestTimedOutError)


def network(options: KafkaOptions, **config: object) -> KafkaNetClient:
    loop = NetworkSelector(**config)
    return KafkaNetClient(net=loop, manager=_Manager(options, loop, **config))


class _Manager(KafkaConnectionManager):
    def __init__(self, options: KafkaOptions, loop: NetworkSelector, **config: object) -> None:
        super().__init__(loop, **config)
        self._options = options
        self._refusals: list[str] = []

    def get_connection(self, *args: object, **kwargs: object) -> Any:
        if self.bootstrapped:
            return super().get_connection(*args, **kwargs)
        if len(self._refusals) >= _REFUSALS_TO_BELIEVE:
            raise ExpertPoolError(f"Kafka at {self._options.hosts} {self._refusals[-1]}")
        connection = super().get_connection(*args, **kwargs)
        connection.init_future.add_errback(self._note_failure, connection)
        return connection

    async def _build_transport(self, node: object, timeout_at: float) -> Any:
        """The library's own would wait for ever for a frozen broker's side of the TLS handshake."""
        building = self.call_soon(super()._build_transport, node, timeout_at)
        return await self.wait_for(building, max(timeout_at - time.monotonic(), 0) * 1000)

    def _note_failure(self, connection: Any, error: BaseException) -> None:
        if isinstance(cause := error.__context__, ssl.SSLCertVerificationError):
            self._refusals.append(
                f"is not trusted: {cause.verify_message.rstrip('.')}."
                " Check the host name, or give the certificate's authority as the Kafka CA file"
            )
        # A broker hangs up on a wrong password so fast that its reason is often never read.
        elif self._options.uses_sasl and connection.broker_version_data and not isinstance(error, _TIMEOUTS):
            self._refusals.append("refused the login: check the Kafka username, password and SASL mechanism")
