"""The worker's log: lines for a person on a terminal, JSON elsewhere, and never a document's text."""

import json
import logging
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import click

from expert_pool.errors import ExpertPoolError, InvalidRecordError
from worker.terminal import printable

log = logging.getLogger(__name__)

FORMATS = ("auto", "text", "json")
LEVELS = ("debug", "info", "warning", "error")

_COLOURS = {"WARNING": "yellow", "ERROR": "red", "CRITICAL": "red"}


@contextmanager
def logging_to_stderr(form: str, level: str, model: str) -> Iterator[None]:
    """A failure that ends the block is logged like any other, and makes the exit status 1."""
    is_terminal = sys.stderr.isatty()
    is_text = form == "text" or (form == "auto" and is_terminal)
    handler = logging.StreamHandler()
    handler.setFormatter(_Text() if is_text else _Json(model))
    handler.setLevel(level.upper())
    # Only our own loggers go below warnings: a library's debug lines may quote what it was sending.
    ours = logging.getLogger("worker")
    usual_level = ours.level
    ours.setLevel(level.upper())
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # Its faults reach us as errors.
    logging.getLogger().addHandler(handler)
    logging.captureWarnings(True)
    usual_hook, threading.excepthook = threading.excepthook, _log_thread_failure
    try:
        yield
    except Exception as error:
        if _is_safe_to_quote(error):
            log.error("%s", error)
        else:
            log.exception("the worker failed")
        raise click.exceptions.Exit(1) from error
    finally:
        ours.setLevel(usual_level)
        threading.excepthook = usual_hook
        logging.captureWarnings(False)
        logging.getLogger().removeHandler(handler)


def _log_thread_failure(failure: threading.ExceptHookArgs) -> None:
    log.error("a thread failed", exc_info=failure.exc_value)


def _is_safe_to_quote(error: BaseException) -> bool:
    """Any other message, such as a KeyError's, may hold part of a document."""
    return isinstance(error, ExpertPoolError | OSError) and not isinstance(error, InvalidRecordError)


def _traceback(record: logging.LogRecord) -> str:
    """Where each error of a chain was raised, outermost last, with only the messages that are safe."""
    errors: list[BaseException] = []
    error = record.exc_info[1] if record.exc_info else None
    while error is not None and error not in errors:
        errors.insert(0, error)
        error = error.__cause__ or error.__context__
    return "\n".join(
        "".join(traceback.format_tb(error.__traceback__))
        + type(error).__name__
        + (f": {printable(str(error))}" if _is_safe_to_quote(error) else "")
        for error in errors
    )


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower():7}"
        if sys.stderr.isatty() and record.levelname in _COLOURS:
            level = click.style(level, fg=_COLOURS[record.levelname])
        line = f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {level} {printable(record.getMessage())}"
        return f"{line}\n{_traceback(record)}".rstrip()


class _Json(logging.Formatter):
    def __init__(self, model: str) -> None:
        super().__init__()
        self._model = model

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "model": self._model,
            "logger": record.name,
            "message": record.getMessage(),
            "traceback": _traceback(record),
        }
        return json.dumps({name: value for name, value in fields.items() if value})
