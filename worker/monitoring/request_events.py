"""The hook through which both listeners report each request."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

OTHER_OPERATION = "other"


class RequestEvent(Struct, frozen=True):
    """Every text field comes from a small fixed set, so each is safe as a metric label."""

    listener: Literal["spamd", "http"]
    operation: str  # A spamd verb or an HTTP route, or else OTHER_OPERATION.
    status: str  # A name from sysexits.h, such as "EX_OK", or an HTTP status, such as "200".
    seconds: float


# Called on the listener's own thread, so it must not block.
RequestHook = Callable[[RequestEvent], None]


def ignore_request(event: RequestEvent) -> None:
    """The hook to use when nobody collects metrics."""
