"""The listeners' options as `run` takes them."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from worker.listeners.options import ListenerOptions

_OPTIONS: dict[str, dict[str, Any]] = {
    "spamd": {"metavar": "ADDR", "help": "Answer as spamd on PORT, HOST:PORT or a Unix socket's path."},
    "allow_tell": {"is_flag": True, "help": "Let spamd clients teach the model, as `spamc -L` does."},
    "spamd_allow": {
        "metavar": "NETWORK",
        "multiple": True,
        "help": "A network that may connect to spamd, such as 10.0.0.0/24. Needed off loopback.",
    },
    "spamd_loss_ratio": {"type": float, "help": "The cost of a missed spam, in good messages lost."},
    "spamd_min_examples": {
        "help": "Even once warmed up, mark nothing below this many examples of each kind."
    },
    "http": {"metavar": "ADDR", "help": "Serve the HTTP API on PORT, HOST:PORT or a Unix socket's path."},
    "http_token": {"help": "The bearer token that HTTP clients must send. Needed off loopback."},
    "max_request_megabytes": {"type": float, "help": "The largest spamd or HTTP request."},
    "max_request_seconds": {"type": float, "help": "The time that a request may take to arrive."},
    "max_connections": {"help": "Open connections for each listener."},
    "label_wait_seconds": {"type": float, "help": "How long a listener waits for a label to be learned."},
}


def listener_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options to a command, which gets them as one argument, `listeners`."""

    @wraps(command)
    def gathered(*args: Any, **given: Any) -> None:
        listeners = ListenerOptions(**{name: given.pop(name) for name in _OPTIONS})
        command(*args, listeners=listeners, **given)

    defaults = ListenerOptions()
    for name, details in reversed(_OPTIONS.items()):
        default = getattr(defaults, name)
        click.option(f"--{name.replace('_', '-')}", default=default, show_default=bool(default), **details)(
            gathered
        )
    return gathered
