"""Turns SIGTERM and Ctrl-C into a request to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """The first signal sets the event. A second ends the process at once."""
    stopping = threading.Event()

    def on_signal(*_: object) -> None:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        # The interrupted thread may be holding the event's lock.
        threading.Thread(target=stopping.set).start()

    before = {number: signal.signal(number, on_signal) for number in _SIGNALS}
    try:
        yield stopping
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
