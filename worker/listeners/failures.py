"""What a client is told when the fault is not its own. The details go to the log."""

import logging

from expert_pool.errors import UnavailableError

log = logging.getLogger(__name__)


def report_failure(error: Exception) -> str:
    if isinstance(error, UnavailableError):
        log.warning("a client must try again: %s", error)
        return "the store or broker is unavailable; try again"
    log.error("a request failed", exc_info=error)
    return "internal error; see the worker's log"
