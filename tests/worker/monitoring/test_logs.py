import json
import logging
import re
import sys
import threading

import click
import pytest

from expert_pool.errors import ExpertPoolError, InvalidRecordError
from worker.monitoring.logs import logging_to_stderr

log = logging.getLogger("worker.example")
PRIVATE = "words of a private letter"


def test_json_off_a_terminal(capsys):
    with logging_to_stderr("auto", "info", "news"):
        log.debug("hidden")
        log.warning("two\nlines")
    line = json.loads(capsys.readouterr().err)
    assert re.fullmatch(r"[-\d]{10}T[:.\d]{12}\+00:00", line.pop("time"))
    assert line == {"level": "warning", "model": "news", "logger": "worker.example", "message": "two\nlines"}


def test_text_on_a_terminal_cannot_steer_it(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with logging_to_stderr("auto", "info", "news"):
        log.info("a\x1b[2J\nb")
    assert re.fullmatch(r"[-\d]{10} [:\d]{8} info    a\\x1b\[2J b\n", capsys.readouterr().err)


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("kind", [KeyError, InvalidRecordError])
def test_a_failure_is_located_but_not_quoted(capsys, form, kind):
    def fail():
        try:
            raise kind(PRIVATE)
        except kind as error:
            raise RuntimeError(str(error)) from error

    with pytest.raises(click.exceptions.Exit), logging_to_stderr(form, "debug", "news"):
        thread = threading.Thread(target=fail)
        thread.start()
        thread.join()
        fail()
    logged = capsys.readouterr().err
    assert PRIVATE not in logged
    assert logged.count("raise kind(PRIVATE)") == 2
    assert kind.__name__ in logged


def test_advice_is_logged_whole_with_no_traceback(capsys):
    with pytest.raises(click.exceptions.Exit) as ended, logging_to_stderr("json", "error", "news"):
        raise ExpertPoolError("check --kafka")
    line = json.loads(capsys.readouterr().err)
    assert (ended.value.exit_code, line["message"], line.get("traceback")) == (1, "check --kafka", None)
