"""Start and stop the listeners that `run` was asked for."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from worker.listeners.options import ListenerOptions
from worker.monitoring.request_events import RequestHook, ignore_request

if TYPE_CHECKING:
    from worker.listeners.listener import Listener
    from worker.roles.service import Service

log = logging.getLogger(__name__)


@contextmanager
def serving(
    service: "Service", options: ListenerOptions, on_request: RequestHook = ignore_request
) -> Iterator[dict[str, "Listener"]]:
    """Yields the listeners by name. Leaving answers the requests that have arrived, then stops them."""
    listeners: dict[str, Listener] = {}
    with ExitStack() as stack:
        if options.spamd is not None:
            from worker.listeners.spamd.server import SpamdServer

            listeners["spamd"] = stack.enter_context(SpamdServer(service, options.spamd, options, on_request))
        if options.http is not None:
            from worker.listeners.http.server import HttpServer  # FastAPI takes a third of a second to load.

            listeners["http"] = stack.enter_context(HttpServer(service, options.http, options, on_request))
        for name, listener in listeners.items():
            log.info("%s is listening on %s", name, listener.address)
        yield listeners
