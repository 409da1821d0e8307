"""The listeners' settings. Imports no server, so that `run` starts fast without them."""

import ipaddress
import math
import re

from msgspec import Struct

from expert_pool.errors import ExpertPoolError
from worker.addresses import is_loopback, parse_address

_TOKEN = re.compile(r"[!-~]{16,}")


class ListenerOptions(Struct, frozen=True, kw_only=True):
    """Each field is the `run` option of the same name."""

    spamd: str | None = None
    allow_tell: bool = False
    spamd_allow: tuple[str, ...] = ()
    spamd_loss_ratio: float = 0.05
    spamd_min_examples: int = 1
    http: str | None = None
    http_token: str | None = None
    max_request_megabytes: float = 64
    max_request_seconds: float = 30
    max_connections: int = 256
    label_wait_seconds: float = 5

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if type(value) in (int, float) and not 0 < value < math.inf:
                raise ExpertPoolError(f"--{name.replace('_', '-')} must be above zero, not {value}")
        if self.http_token is not None and not _TOKEN.fullmatch(self.http_token):
            raise ExpertPoolError("--http-token must be 16 or more ASCII characters, with no spaces")
        if self.http is not None and not is_loopback(parse_address(self.http)) and not self.http_token:
            raise ExpertPoolError(
                f"--http {self.http} is not loopback, so it needs a token: "
                "set EXPERT_POOL_HTTP_TOKEN or --http-token"
            )
        is_open_to_all = not self.spamd_networks
        if self.spamd is not None and not is_loopback(parse_address(self.spamd)) and is_open_to_all:
            raise ExpertPoolError(
                f"--spamd {self.spamd} is not loopback, and the protocol has no passwords: "
                "name the networks that may connect, such as --spamd-allow 10.0.0.0/24"
            )

    @property
    def max_request_bytes(self) -> int:
        return int(self.max_request_megabytes * 2**20)

    @property
    def spamd_networks(self) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
        texts = " ".join(self.spamd_allow).replace(",", " ").split()
        try:
            return [ipaddress.ip_network(text, strict=False) for text in texts]
        except ValueError as error:
            raise ExpertPoolError(f"--spamd-allow needs networks such as 10.0.0.0/24: {error}") from error
